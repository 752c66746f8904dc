"""A mission's plan: checking and storing its steps, and making tasks of them."""

from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any

from django.db.models import F
from pydantic import BeforeValidator, Field

from agents.access.permissions import require_operator
from agents.finding import find_agent
from agents.models import Allowance
from missioncontrol.actor import Actor
from missioncontrol.errors import Invalid
from missioncontrol.validation import Title
from missions.artifacts import find_artifacts
from missions.models import Mission, Step
from missions.tasks.factory import NewTask, TaskFields, create_task, require_on_project

MAX_STEPS = 100
ALLOWANCE_PER_STEP = 10


class NewStep(TaskFields):
    depends_on: list[int | Title] | None = Field(
        None, max_length=MAX_STEPS, description="Step numbers, from 1. Default: the step before. [] starts at once."
    )


def _from_title(step: Any) -> Any:
    return {"title": step} if isinstance(step, str) else step


Steps = list[Annotated[NewStep, BeforeValidator(_from_title, json_schema_input_type=NewStep | str)]]


def save_steps(mission: Mission, steps: list[NewStep], *, by: Actor) -> None:
    """Everything that could refuse a step is asked here, so that approval cannot fail."""
    graph = {number: _dependencies(number, steps) for number in range(1, len(steps) + 1)}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        circle = " → ".join(map(str, error.args[1]))
        hint = "A step without depends_on follows the one before it."
        raise Invalid(steps=f"Steps wait for each other in a circle: {circle}. {hint}") from None
    for place, step in enumerate(steps):
        if step.max_usd is not None:
            require_operator(by, "sets caps")
        find_agent(step.assignee, f"steps.{place}.assignee")
        require_on_project(step.assignee, mission.project)
        find_artifacts(step.evidence, by, field=f"steps.{place}.evidence")
    Step.objects.bulk_create(
        Step(
            mission=mission,
            number=number,
            title=step.title,
            description=step.description,
            details=step.model_dump(mode="json", exclude={"title", "description", "depends_on"}, exclude_defaults=True),
            depends_on=graph[number],
        )
        for number, step in enumerate(steps, 1)
    )
    Allowance.objects.filter(pk=mission.allowance_id).update(size=F("size") + ALLOWANCE_PER_STEP * len(steps))


def _dependencies(number: int, steps: list[NewStep]) -> list[int]:
    references = steps[number - 1].depends_on
    if references is None:
        return [number - 1] if number > 1 else []
    found = set()
    for reference in references:
        name, numbered = str(reference).casefold(), list(enumerate(steps, 1))
        named = [other for other, _ in numbered if str(other) == name]
        named = named or [other for other, step in numbered if step.title.casefold() == name]
        if len(named) != 1:
            fix = f"Give a step's number, from 1 to {len(steps)}, or a title that only one step has."
            raise Invalid(**{f"steps.{number - 1}.depends_on": f"“{reference}” does not name one step. {fix}"})
        found.add(named[0])
    return sorted(found)


def start_steps(mission: Mission) -> None:
    """Make the tasks of a locked, approved mission. A step whose assignee has left the project goes to anyone."""
    steps = {step.number: step for step in mission.steps.all()}
    team = set(mission.project.agents.values_list("pk", flat=True))
    maker = Actor("system", f"mission {mission.pk}")
    for number in TopologicalSorter({number: step.depends_on for number, step in steps.items()}).static_order():
        step = steps[number]
        details = {name: value for name, value in step.details.items() if name != "assignee" or value in team}
        new = NewTask(
            **details,
            title=step.title,
            description=step.description,
            project=mission.project_id,
            depends_on=[steps[earlier].task_id for earlier in step.depends_on],
            force=True,
        )
        step.task = create_task(new, by=maker, mission=mission)
    Step.objects.bulk_update(steps.values(), ["task"])
