"""When an agent thinks: on request, or on its schedule if there is news that it did not make itself."""

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Extract
from django.utils import timezone

from agents.access.permissions import Permission, require
from agents.finding import find_agent
from agents.models import Agent, Project
from agents.runs.hosts import ON_A_PATH
from missioncontrol.actor import OPERATOR, SYSTEM, Actor
from missioncontrol.database import lock_until_commit, release_connection
from missioncontrol.errors import Refused
from missioncontrol.queue import wake_waiting_work
from missioncontrol.validation import Input
from missions.git import GitError
from missions.models import Mission, Task, Thought
from missions.pipeline.workspace import clone_of
from missions.tasks.factory import FactoryLimits, project_for, require_on_project, root_allowance_id
from notifications.events import record_event
from notifications.kinds import Kind
from notifications.models import Event

# Proposals are not news, or a team's agents would keep waking each other. A mission speaks for its tasks.
MISSION_NEWS = Q(kind__in=[Kind.MISSION_REJECTED, Kind.MISSION_COMPLETED, Kind.MISSION_FAILED, Kind.MISSION_CANCELLED])
TASK_NEWS = Q(kind__in=[Kind.TASK_COMPLETED, Kind.TASK_PERMANENTLY_FAILED, Kind.TASK_CANCELLED], mission_id=None)
OPERATOR_NEWS = Q(kind__in=[Kind.PROJECT_SAVED, Kind.TASK_CREATED, Kind.MEMORY_SAVED], actor=OPERATOR.name)

CYCLES = Thought.objects.filter(mission=None)


class ThinkRequest(Input):
    agent: int
    project: int | None = None


@transaction.atomic
def think_now(request: ThinkRequest, *, by: Actor) -> list[Thought]:
    """One cycle for the project, or for each of the agent's projects. A cycle that is already open is not doubled."""
    require(by, Permission.ADMINISTER)
    agent = find_agent(request.agent, "agent")
    assert agent is not None
    projects = list(agent.projects.order_by("pk")) if request.project is None else [project_for(request.project, by)]
    if not projects:
        raise Refused(f"{agent} has no project to think about. Assign it to one.", gate="project_assignment")
    require_on_project(agent.pk, projects[0])
    return [_open_cycle(agent, project, f"It was asked for by {by}.", by) for project in projects]


def open_due_cycles() -> None:
    """Looking for news costs no model call, and happens once an interval for each agent and project."""
    own = CYCLES.filter(agent=OuterRef("agent"), project=OuterRef("project"))
    own = own.alias(minutes=Extract(Value(timezone.now()) - F("checked_at"), "epoch") / 60.0)
    not_due = Exists(own.filter(Q(status__in=Thought.OPEN) | Q(minutes__lt=OuterRef("agent__think_interval_minutes"))))
    memberships = Agent.projects.through.objects.filter(~not_due, agent__think_interval_minutes__isnull=False)
    if settings.JOINED:  # It could not see whether such a project's branch has moved.
        memberships = memberships.exclude(project__in=ON_A_PATH)
    for membership in memberships.select_related("agent", "project"):
        agent, project = membership.agent, membership.project
        last = CYCLES.filter(agent=agent, project=project).order_by("pk").last()
        if last and not CYCLES.filter(pk=last.pk, checked_at=last.checked_at).update(checked_at=timezone.now()):
            continue
        if cause := _find_cause(agent, project, last):
            with transaction.atomic():
                lock_until_commit(f"think:{agent.pk}")
                if not CYCLES.filter(agent=agent, project=project, pk__gt=last.pk if last else 0).exists():
                    _open_cycle(agent, project, cause, SYSTEM)


def _find_cause(agent: Agent, project: Project, last: Thought | None) -> str:
    if project.missions.filter(status=Mission.Status.PROPOSED).count() >= FactoryLimits.current().max_open_proposals:
        return ""  # Whatever it proposed would be refused. The news keeps.
    if last is None:
        return f"{agent} has not thought about {project} before."
    if event := news_for(agent, project, last.seen_event_id).first():
        return event.summary
    return f"Someone has changed the branch {project.landing_branch}." if _moved_by_others(project, last) else ""


def news_for(agent: Agent, project: Project, after_event_id: int) -> QuerySet[Event]:
    """Newest first. What follows from the agent's own tasks and unattended missions is its own doing."""
    own_mission = Exists(Mission.objects.filter(pk=OuterRef("mission_id"), proposer=agent, unattended=True))
    own_task = Exists(Task.objects.filter(pk=OuterRef("task_id"), creator=agent))
    foreign = Q(actor=OPERATOR.name) | (~own_mission & ~own_task & ~Q(actor=agent.name))
    news = Event.objects.filter(MISSION_NEWS | TASK_NEWS | OPERATOR_NEWS, foreign)
    return news.filter(project_id=project.pk, pk__gt=after_event_id).order_by("-pk")


def _moved_by_others(project: Project, last: Thought) -> bool:
    """Whether the merge queue's own landings fail to lead from the tip that was seen to the present one."""
    release_connection()
    try:
        tip = clone_of(project).tip()
    except GitError:
        return False
    landed_on = dict(project.merges.values_list("new_tip", "old_tip")) if tip != last.seen_tip else {}
    while tip != last.seen_tip and tip in landed_on:
        tip = landed_on.pop(tip)
    return tip != last.seen_tip


def _open_cycle(agent: Agent, project: Project, cause: str, by: Actor) -> Thought:
    lock_until_commit(f"think:{agent.pk}")
    if thought := CYCLES.filter(agent=agent, project=project, status__in=Thought.OPEN).first():
        return thought
    allowance_id = root_allowance_id(f"a think cycle of {agent}", by)
    thought = Thought.objects.create(agent=agent, project=project, cause=cause, allowance_id=allowance_id)
    record_event(Kind.THOUGHT_REQUESTED, f"{agent} will think about {project}. {cause}", about=thought, by=by)
    wake_waiting_work()
    return thought
