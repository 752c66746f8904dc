"""The one way a task comes to exist, and the gates that it passes."""

from datetime import timedelta
from typing import Annotated, Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import Field

from agents.access.permissions import Permission, projects_within_reach, require, require_operator
from agents.finding import find_agent, find_project
from agents.models import Agent, Budget, Project, Run
from agents.money.allowances import allowance_id_of, draw_or_refuse, open_allowance
from agents.money.budgets import ExecutionLimits
from agents.policies import Count, Policy
from agents.tools.tool import UNLISTED
from missioncontrol.actor import Actor
from missioncontrol.database import lock_until_commit
from missioncontrol.errors import Invalid, Refused
from missioncontrol.limits import cut
from missioncontrol.queue import wake_waiting_work
from missioncontrol.validation import AnyCase, Dollars, Input, Text, Title
from missions.artifacts import find_artifacts
from missions.models import Mission, Task
from missions.tasks.duplicates import title_key
from missions.tasks.states import enqueue_task, locking, tell
from notifications.kinds import Kind


class FactoryLimits(Policy):
    name = "factory_limits"

    max_open_tasks: Count = Field(50, description="Open tasks in a project, beyond which agents may not add more.")
    max_open_proposals: Count = Field(5, description="Undecided proposals in a project, beyond which agents wait.")
    max_mission_usd: Dollars | None = Field(None, description="Dollars for a new mission that names no cap of its own.")
    duplicate_days: Count = Field(7, le=36_500, description="Days for which finished work still counts as a duplicate.")


class Duplicate(Refused):
    def __init__(self, detail: str, twin: Task | Mission) -> None:
        super().__init__(detail, gate="duplicate")
        self.twin = twin


class TaskFields(Input):
    title: Title
    description: Text = ""
    objective: Text = ""
    tags: list[Title] = Field([], max_length=50)
    priority: Annotated[Task.Priority, AnyCase] = Task.Priority.MEDIUM
    kind: Annotated[Task.Kind, AnyCase] = Task.Kind.CODE
    assignee: int | None = None
    evidence: list[int] = Field([], max_length=50, description="Artifact ids.")
    max_usd: Annotated[Dollars | None, UNLISTED] = None


class NewTask(TaskFields):
    project: int | None = None
    depends_on: list[int] = Field([], max_length=1000)
    force: Annotated[bool, UNLISTED] = False


@transaction.atomic
def create_task(new: NewTask, *, by: Actor, mission: Mission | None = None) -> Task:
    require(by, Permission.CREATE_TASK)
    project, assignee = project_for(new.project, by), find_agent(new.assignee, "assignee")
    if new.force or new.max_usd is not None:
        require_operator(by, "overrides gates and sets caps")
    lock_factory(project.pk)
    if not new.force:
        _pass_gates(new, project, assignee, by)
    dependencies, evidence = _lock_dependencies(new.depends_on, by), find_artifacts(new.evidence, by)
    cap = new.max_usd if new.max_usd is not None else ExecutionLimits.current().max_task_usd
    task = Task.objects.create(
        **new.model_dump(include={"title", "description", "objective", "tags", "priority", "kind"}),
        project=project,
        mission=mission,
        assignee=assignee,
        title_key=title_key(new.title),
        created_by=by.name,
        creator_id=by.agent_id,
        budget=Budget.objects.create(key="task", label="this task", usd_limit=cap),
        mission_budget_id=mission.budget_id if mission else _inherited_budget_id(by),
        allowance_id=mission.allowance_id if mission else root_allowance_id(f"the task “{new.title}”", by),
    )
    tell(Kind.TASK_CREATED, task, f"was created by {by}.", by=by)
    if evidence:
        task.evidence.add(*evidence)
    if dependencies:
        task.depends_on.set(dependencies)
        enqueue_task(task)
    else:
        wake_waiting_work()
    return task


def _inherited_budget_id(by: Actor) -> int | None:
    """Work that an agent starts during a mission counts against that mission's cap."""
    if by.run_id is None or by.granted:
        return None
    drawn_on = Run.objects.values_list("budget_ids", flat=True).get(pk=by.run_id)
    return Budget.objects.filter(pk__in=drawn_on, key="mission").values_list("pk", flat=True).first()


def lock_factory(project_id: int) -> None:
    """One new task or mission at a time in a project, so that two twins cannot both pass the gates."""
    lock_until_commit(f"factory:{project_id}")


def project_for(project_id: int | None, by: Actor) -> Project:
    """The project that was named, or else the one that the agent's run is about."""
    if project_id is None and by.run_id:
        project_id = Run.objects.values_list("project_id", flat=True).get(pk=by.run_id)
    if (project := find_project(project_id)) is None:
        raise Invalid(project="Give the id of a project.")
    return project


def require_on_project(agent_id: int | None, project: Project) -> None:
    if agent_id and not project.agents.filter(pk=agent_id).exists():
        agent = Agent.objects.get(pk=agent_id)
        raise Refused(f"{agent} is not assigned to the project {project}.", gate="project_assignment")


def require_reach(by: Actor, project: Project) -> None:
    if by.is_agent and not projects_within_reach(by.agent_id).contains(project):
        raise Refused(f"{by} is not assigned to the project {project}.", gate="project_assignment")


def root_allowance_id(label: str, by: Actor) -> int:
    """The operator's work is a root cause with an allowance of its own. An agent's is paid for by what caused it."""
    if not by.is_agent or by.granted:
        return open_allowance(label).pk
    allowance_id = allowance_id_of(by)
    draw_or_refuse(allowance_id)
    return allowance_id


def _pass_gates(new: NewTask, project: Project, assignee: Agent | None, by: Actor) -> None:
    limits = FactoryLimits.current()
    require_reach(by, project)
    require_on_project(assignee.pk if assignee else None, project)
    refuse_duplicate(project.tasks.all(), new.title, limits, by)
    if by.is_agent:
        require_room(project, limits, 1)


def recent_work(work: QuerySet[Any], limits: FactoryLimits) -> QuerySet[Any]:
    return work.filter(Q(finished_at=None) | Q(finished_at__gt=timezone.now() - timedelta(days=limits.duplicate_days)))


def refuse_duplicate(
    work: QuerySet[Task] | QuerySet[Mission], title: str, limits: FactoryLimits, by: Actor, *, what: str = "This"
) -> None:
    # Open work sorts last, so it is the twin that is named.
    if twin := recent_work(work, limits).filter(title_key=title_key(title)).order_by("finished_at").last():
        note = f" The note on it: {cut(twin.note, 1000)}" if isinstance(twin, Mission) and twin.note else ""
        hint = "" if by.is_agent else " To add it anyway, pass --force, tick the form's box, or send the API `force`."
        raise Duplicate(f"{what} duplicates {twin}, which is {twin.get_status_display().lower()}.{hint}{note}", twin)


def require_room(project: Project, limits: FactoryLimits, tasks: int) -> None:
    if (open_tasks := project.tasks.filter(status__in=Task.OPEN).count()) + tasks > limits.max_open_tasks:
        limit = f"max_open_tasks ({limits.max_open_tasks})"
        raise Refused(f"{project} has {open_tasks} open tasks, and {tasks} more would pass {limit}.", gate="open_work")


def _lock_dependencies(ids: list[int], by: Actor) -> list[Task]:
    """Locked, so that none of them can finish unnoticed before the new task is committed."""
    if not ids:
        return []
    # A task's prompt holds the results of its dependencies, so an agent may name only those that it may read.
    tasks = Task.objects.filter(project__in=projects_within_reach(by.agent_id)) if by.is_agent else Task.objects.all()
    found = list(locking(tasks.filter(pk__in=ids)).order_by("pk").only("pk"))
    if missing := set(ids) - {task.pk for task in found}:
        raise Invalid(depends_on=f"There is no task {min(missing)}.")
    return found
