"""Trying a project's worktree, set-up and check before any money is spent."""

from contextlib import suppress

from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.utils import timezone

from agents.access.permissions import require_operator
from agents.llm import Interrupted
from agents.models import Project, Run
from agents.runs.leases import Hold, StopReason, hold_lease, request_stop
from agents.sandbox import backend_name
from missioncontrol import limits
from missioncontrol.actor import Actor
from missioncontrol.queue import enqueue_on_commit, wake_waiting_work
from missions.models import Attempt, Check, DryRun, Task
from missions.pipeline.workspace import author_workspace, describe_failure, describe_fault
from missions.remotes.settings import LANDING_FIELDS, prepare_landing
from missions.tasks.approval import resume
from missions.tasks.states import locking
from notifications.events import record_event
from notifications.kinds import Kind

TRIED_FIELDS = (
    *("repo", "branch", "setup_command", "check_command", "copy_files", "secrets", "services", "network", "sandbox"),
    *LANDING_FIELDS,
)


@transaction.atomic
def request_dry_run(project: Project, *, by: Actor) -> None:
    require_operator(by, "starts a dry run")
    pending = {"status": DryRun.Status.PENDING, "report": "", "requested_at": timezone.now()}
    DryRun.objects.update_or_create(project=project, defaults=pending)
    request_stop(lease_name(project.pk), StopReason.CANCEL)
    enqueue_on_commit("missions.jobs.dry_run", project.pk)


def lease_name(project_id: int) -> str:
    return f"dry run:{project_id}"


def perform_dry_run(project_id: int) -> None:
    with hold_lease(lease_name(project_id), pausable=False) as hold, suppress(Interrupted):
        pending = DryRun.objects.filter(project=project_id, status=DryRun.Status.PENDING)
        if (dry_run := pending.select_related("project").first()) is None:
            return
        project = dry_run.project
        problem = _find_problem(project, hold)
        checked = "its checks pass" if project.check_command.strip() else "it has no check, so work lands unchecked"
        report = problem or f"{project} is ready: a worktree of {project.branch} can be set up, and {checked}."
        status = DryRun.Status.FAILED if problem else DryRun.Status.PASSED
        with hold.fenced():
            if pending.filter(requested_at=dry_run.requested_at).update(status=status, report=report):
                summary = (
                    f"The dry run of {project} found a problem. {limits.cut(problem, 1000)}" if problem else report
                )
                record_event(Kind.PROJECT_PROBLEM if problem else Kind.PROJECT_READY, summary, about=project)
                if not problem:
                    _resume_unprepared(project)
                wake_waiting_work()


def _resume_unprepared(project: Project) -> None:
    """A broken worktree or set-up blocks the whole queue, task by task, so its repair frees them all."""
    endings = Attempt.objects.filter(task=OuterRef("pk")).order_by("-number").values("run__ending")
    blocked = project.tasks.filter(status=Task.Status.BLOCKED, blocked_in=Task.Status.QUEUED, broken_agent=None)
    unprepared = blocked.alias(ending=Subquery(endings[:1])).filter(ending=Run.Ending.CONFIGURATION)
    for task in locking(unprepared).order_by("pk"):
        resume(task)


def _find_problem(project: Project, hold: Hold) -> str:
    try:
        prepare_landing(project)
        with author_workspace(project, hold) as workspace:
            tip = workspace.clone.tip()
            workspace.check_out(tip)
            if project.sandbox:
                backend_name()
            failure = workspace.set_up(Check.Stage.DRY_RUN, tip) or workspace.check(Check.Stage.DRY_RUN, tip)
            if not failure and not project.check_command.strip():
                with workspace.with_services():  # No check has tried them.
                    pass
    except Exception as error:
        return describe_fault(error)
    return describe_failure(failure) if failure else ""
