"""An integration branch: kept current with the main branch, and promoted to it. Both moves are checked merges."""

from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from agents.access.permissions import require_operator
from agents.llm import Interrupted
from agents.models import Project
from agents.runs.capacity import STOPPED, Pause
from agents.runs.leases import Hold, hold_lease
from missioncontrol import limits
from missioncontrol.actor import SYSTEM, Actor
from missioncontrol.errors import Refused
from missioncontrol.queue import enqueue, enqueue_on_commit
from missioncontrol.wording import word
from missions.git import BranchMoved, Clone, GitError, MustWait, branches
from missions.git.store import COMMITTER
from missions.models import Check, Integration, Task
from missions.pipeline.branch_health import CLEAN_STAGES, check_cleanly
from missions.pipeline.merge_queue import lease_name
from missions.pipeline.workspace import clone_of, describe_failure, describe_fault
from missions.tasks.decisions import cancel_task
from missions.tasks.factory import NewTask, create_task
from notifications.events import record_event
from notifications.kinds import Kind

LOOK_AGAIN = timedelta(seconds=60)
UNSETTLED = (*Task.OPEN, Task.Status.FAILED)


class Clash(GitError):
    """The two branches conflict, or fail the check together."""


def main_clone_of(project: Project) -> Clone:
    return clone_of(project).beside(project.branch)


def create_integration_branch(project: Project) -> None:
    clone = main_clone_of(project)
    tip = clone.tip()
    if not branches.fetch_branch(clone, project.integration_branch):
        try:
            branches.push_branch(clone, project.integration_branch, tip)
        except MustWait:  # The dry run and the first look may both be at it.
            if not branches.fetch_branch(clone, project.integration_branch):
                raise


def promote(project: Project, *, commit: str = "", by: Actor) -> Project:
    """Have the main branch take all that the integration branch has now. With `commit`, only if that is its tip."""
    require_operator(by, "promotes an integration branch")
    if not project.integration_branch:
        raise Refused(f"{project} has no integration branch: its work lands on {project.branch}.")
    if Pause.current().stopped:
        raise Refused(STOPPED, gate="stopped")
    try:
        tip = clone_of(project).tip()
        promoted = main_clone_of(project).contains(tip)
    except GitError as error:
        raise Refused(str(error), gate="git") from None
    if not tip.startswith(commit):
        raise Refused(f"{project.integration_branch} has moved to {tip[:10]} since you saw it.", gate="stale")
    if promoted:
        raise Refused(f"{project.branch} already has everything on {project.integration_branch}.")
    with transaction.atomic():
        report = f"{tip[:10]} is being promoted to {project.branch}."
        Integration.objects.filter(project=project).update(
            promoting=tip, promoted="", promotion_report=report, look_at=Now()
        )
        record_event(Kind.PROMOTION_REQUESTED, f"In {project}, {report}", about=project, by=by, commit=tip)
        enqueue_on_commit("missions.jobs.integrate", project.pk)
    return project


def wake_due_integrations() -> None:
    for project_id in Integration.objects.filter(look_at__lte=Now()).values_list("project", flat=True):
        enqueue("missions.jobs.integrate", project_id)


def integrate(project_id: int) -> None:
    """It takes the merge queue's lease, so that the branch stays put while a merge is checked."""
    rows = Integration.objects.filter(project=project_id)
    with hold_lease(lease_name(project_id)) as hold, suppress(Interrupted):
        if Pause.current().stopped or (row := rows.select_related("project").first()) is None:
            return
        waits = bool(row.promoting) and not _carry_out_promotion(row, hold)
        try:
            report = _keep_current(row.project, hold)
        except Exception as error:
            report = f"{row.project.integration_branch} cannot be kept current. {describe_fault(error)}"
            if not isinstance(error, (MustWait, BranchMoved)) and report != row.report:
                record_event(Kind.PROJECT_PROBLEM, f"In {row.project}, {report}", about=row.project)
        with hold.fenced():
            rows.update(report=report)
            rows.filter(look_at=row.look_at).update(look_at=timezone.now() + (LOOK_AGAIN / 4 if waits else LOOK_AGAIN))
    if Task.objects.filter(project=project_id, status=Task.Status.MERGING, awaiting="").exists():
        enqueue("missions.jobs.merge", project_id)  # Its own job may have found the lease taken.


def _carry_out_promotion(row: Integration, hold: Hold) -> bool:
    """False if it must wait."""
    project, commit, kind = row.project, row.promoting, None
    what = f"{project.integration_branch} at {commit[:10]}"
    try:
        clone = main_clone_of(project)
        branches.fetch_commit(clone, commit)
        _join(project, hold, clone, commit, f"Promote {project.integration_branch} to {project.branch}")
        kind, report = Kind.PROMOTED, f"{what} was promoted to {project.branch}."
    except (MustWait, BranchMoved) as wait:
        report = f"{what} waits to be promoted. {wait}"
    except Exception as error:
        kind, report = Kind.PROMOTION_FAILED, f"{what} was not promoted. {limits.cut(describe_fault(error), 1500)}"
    with hold.fenced():
        unchanged = Integration.objects.filter(pk=row.pk, promoting=commit)
        promoted = commit if kind == Kind.PROMOTED else ""
        unchanged.update(promotion_report=report, promoting="" if kind else commit, promoted=promoted)
        once = "" if kind else f"promotion wait:{project.pk}:{commit}"
        record_event(kind or Kind.MERGE_WAITING, f"In {project}, {report}", about=project, once=once, commit=commit)
    return kind is not None


def _keep_current(project: Project, hold: Hold) -> str:
    clone, main = clone_of(project), main_clone_of(project).tip()
    name = project.integration_branch
    if not (tip := branches.fetch_branch(clone, name)):  # Not made yet, or deleted once it had been merged.
        create_integration_branch(project)
        tip = clone.tip()
    _cancel_needless_merges(project, hold, clone, tip)
    if not clone.is_ancestor(main, tip):
        merges = project.tasks.exclude(joins="").filter(Q(status__in=UNSETTLED) | Q(joins=main, status="cancelled"))
        if task := merges.last():
            return f"{name} is behind {project.branch}. Merging them is {task}, which is {task.status}."
        try:
            tip = _join(project, hold, clone, main, f"Merge {project.branch} into {name}")
        except Clash as clash:
            task = _assign_merge(project, hold, clone, main, str(clash))
            return f"{name} is behind {project.branch}. {limits.cut(str(clash), 1500)} Merging them is {task}."
    ahead = int(clone.git.run("rev-list", "--count", f"{main}..{tip}").line)
    return f"{name} has everything on {project.branch}, and {ahead} commit{'' if ahead == 1 else 's'} more."


def _join(project: Project, hold: Hold, clone: Clone, commit: str, message: str) -> str:
    """Move the clone's branch to a checked commit that has `commit` in its history, and return it."""
    old = clone.tip()
    if clone.is_ancestor(commit, old):
        return old
    new = commit
    if not clone.is_ancestor(old, commit):
        merged = branches.merge_into(clone, old, commit)
        if merged.conflicts:
            raise Clash(f"The two branches conflict in {', '.join(merged.conflicts[:20])}.")
        new = clone.commit(merged.tree, old, message, COMMITTER, joins=commit)
    if failure := _check(project, hold, clone, new):
        raise Clash(f"The two branches fail together. {describe_failure(failure)}")
    if hold.stop.is_set():
        raise Interrupted
    clone.publish(old, new)
    return new


def _check(project: Project, hold: Hold, clone: Clone, commit: str) -> Check | None:
    same = project.checks.filter(tree=clone.tree_of(commit), stage__in=CLEAN_STAGES, command=project.check_command)
    if not project.check_command.strip() or same.filter(passed=True, is_setup=False).exists():
        return None
    failure = check_cleanly(project, hold, Check.Stage.MERGE, commit)
    return failure and check_cleanly(project, hold, Check.Stage.MERGE, commit)  # One failure may be chance.


def _assign_merge(project: Project, hold: Hold, clone: Clone, main: str, clash: str) -> Task:
    """Its work so far is all that is new on the main branch, so its author starts from the half-made merge."""
    base = branches.fork_point(clone, main, clone.tip())
    title = f"Merge {project.branch} into {project.integration_branch}"[: limits.TITLE]
    description = word("missions/merge_main.txt", project=project, clash=clash)
    with hold.fenced():
        new = NewTask(project=project.pk, title=title, description=description, priority=Task.Priority.HIGH, force=True)
        task = create_task(new, by=SYSTEM)
        Task.objects.filter(pk=task.pk).update(base_commit=base, work_commit=main, joins=main)
        summary = f"{project.integration_branch} of {project} needs {task}. {limits.cut(clash, 1000)}"
        record_event(Kind.MERGE_CONFLICT, summary, about=task)
    return task


def _cancel_needless_merges(project: Project, hold: Hold, clone: Clone, tip: str) -> None:
    for task in project.tasks.filter(status__in=UNSETTLED, merge=None).exclude(joins=""):
        if clone.has_commit(task.joins) and clone.is_ancestor(task.joins, tip):
            with suppress(Refused), hold.fenced():
                cancel_task(task.pk, note="Someone else has merged the branches.", by=SYSTEM)
