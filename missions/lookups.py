"""The operations with which agents look at projects, missions and tasks."""

from typing import Annotated, Any, TypeVar

from django.db.models import F, Model, Q, QuerySet
from pydantic import Field

from agents.access.operations import Done, operation
from agents.access.permissions import projects_within_reach
from agents.models import Agent, Project, Run
from missioncontrol.actor import Actor
from missioncontrol.validation import AnyCase, Input, Title
from missions.models import Mission, Task
from missions.planning.reading import WHY_WAITING, missions_visible_to
from missions.tasks.reading import tasks_visible_to

IN_CHAT = [Run.Kind.CHAT]
PAGE = 30

ModelT = TypeVar("ModelT", bound=Model)


class Search(Input):
    project: int | None = None
    text: Title | None = Field(None, description="In the title or description.")
    before: int | None = Field(None, description="An id, to page back from.")


class TaskSearch(Search):
    status: Annotated[Task.Status, AnyCase] | None = None


class MissionSearch(Search):
    status: Annotated[Mission.Status, AnyCase] | None = None


class ById(Input):
    id: int


@operation("list_team", permission=None)
def list_team(arguments: Input, by: Actor) -> Done:
    """List your projects, and the agents that you can write to or give tasks."""
    projects = projects_within_reach(by.agent_id) if by.is_agent else Project.objects.all()
    return Done.showing(
        {
            "projects": list(projects.order_by("pk").values("id", "name", "branch")),
            "agents": list(Agent.objects.order_by("pk").values("id", "name", "role", "reports_to")),
        }
    )


@operation("list_tasks", permission=None, offered_in=IN_CHAT)
def list_tasks(arguments: TaskSearch, by: Actor) -> Done:
    """List tasks, newest first."""
    found = _matching(tasks_visible_to(by), arguments).values("id", "project", "mission", "title", "status")
    return Done.showing(list(found[:PAGE]))


@operation("read_task", permission=None, offered_in=IN_CHAT)
def read_task(arguments: ById, by: Actor) -> Done:
    """Read a task: its state, why it waits, its result and its cost."""
    asked = ("id", "project", "mission", "title", "description", "objective", "priority", "assignee")
    outcome = ("status", "why_waiting", "question", "feedback", "summary", "merged_commit", "result")
    tasks = tasks_visible_to(by).values(*asked, *outcome, cost_usd=F("budget__usd_spent"))
    return Done.showing(tasks.get(pk=arguments.id))


@operation("list_missions", permission=None, offered_in=IN_CHAT)
def list_missions(arguments: MissionSearch, by: Actor) -> Done:
    """List missions, newest first."""
    found = _matching(missions_visible_to(by), arguments).values("id", "project", "title", "status")
    return Done.showing(list(found[:PAGE]))


@operation("read_mission", permission=None, offered_in=IN_CHAT)
def read_mission(arguments: ById, by: Actor) -> Done:
    """Read a mission, with its steps and their tasks."""
    mission = missions_visible_to(by).annotate(reason=WHY_WAITING).select_related("budget").get(pk=arguments.id)
    shown: dict[str, Any] = {name: getattr(mission, name) for name in ("id", "title", "description", "status", "note")}
    steps = mission.steps.values("number", "title", "depends_on", "task", status=F("task__status"))
    return Done.showing(shown | {"why_waiting": mission.reason, "cost_usd": mission.cost_usd, "steps": list(steps)})


def _matching(rows: QuerySet[ModelT], search: TaskSearch | MissionSearch) -> QuerySet[ModelT]:
    wanted = {"project": search.project, "status": search.status, "pk__lt": search.before}
    rows = rows.filter(**{name: value for name, value in wanted.items() if value is not None})
    if search.text:
        rows = rows.filter(Q(title__icontains=search.text) | Q(description__icontains=search.text))
    return rows.order_by("-pk")
