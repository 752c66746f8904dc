"""Looking at tasks."""

from django.db.models import Q, QuerySet

from agents.access.permissions import projects_within_reach
from agents.models import Run
from agents.redaction import Redactor
from missioncontrol.actor import Actor
from missioncontrol.errors import Refused
from missions.git import GitError
from missions.models import Task
from missions.pipeline.workspace import clone_of

DIFF_LIMIT = 2_000_000


def tasks_visible_to(actor: Actor) -> QuerySet[Task]:
    """An agent sees the tasks of its own projects, and the one that its run is about."""
    if not actor.is_agent:
        return Task.objects.all()
    own = Run.objects.get(pk=actor.run_id).task_id if actor.run_id else None
    projects = projects_within_reach(actor.agent_id)
    return Task.objects.filter(Q(project__in=projects) | Q(pk=own or 0))


def diff_of(task: Task, limit: int = DIFF_LIMIT) -> str:
    """The work so far, or the commit that it landed as."""
    if not task.work_commit:
        return ""
    try:
        return Redactor.of_instance()(clone_of(task.project).diff(task.base_commit, task.work_commit, limit))
    except GitError as error:
        raise Refused(f"The diff of task {task.pk} cannot be read. {error}", gate="git") from None
