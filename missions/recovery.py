"""What the operator can do with the remains of a task's failed or crashed run."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.db import transaction

from agents.access.permissions import require_operator
from agents.finding import find_agent
from agents.models import RecoveryCase, Run
from agents.runs.guidance import give_guidance
from agents.runs.lifecycle import cancel_work
from agents.runs.recovery import close_case
from missioncontrol.actor import Actor
from missioncontrol.errors import Invalid, Refused
from missioncontrol.queue import wake_waiting_work
from missioncontrol.wording import word
from missions.git import Clone, GitError
from missions.git.store import COMMITTER
from missions.models import Task
from missions.pipeline.task_refs import keep_for_task
from missions.pipeline.workspace import clone_of
from missions.tasks.decisions import retry_task
from missions.tasks.factory import require_on_project
from missions.tasks.states import Awaiting, Status, lock_task, move, tell
from notifications.kinds import Kind

AT_REST = (Status.QUEUED, Status.BLOCKED, Status.FAILED)
RESOLVED = RecoveryCase.Status.RESOLVED


@transaction.atomic
def reassign_case(case_id: int, agent_id: int, *, note: str = "", by: Actor) -> RecoveryCase:
    """Give the task, with its work so far, to another agent. A run that has resumed it meanwhile is stopped."""
    case, task = _find(case_id, by)
    task, agent = lock_task(task.pk), find_agent(agent_id, "agent")
    if task.status not in (*AT_REST, Status.RUNNING):
        raise Refused(f"Task {task.pk} has moved on: it is {task.get_status_display().lower()}.")
    require_on_project(agent_id, task.project)
    # The retry would otherwise take this for word that the agent which failed is repaired.
    task.assignee, task.author, task.broken_agent = agent, None, None
    if task.status == Status.RUNNING:
        cancel_work(task.subject)
        move(task, Status.QUEUED)
    _go_on(task, note, by)
    return close_case(case.pk, RESOLVED, f"Task {task.pk} was reassigned to {agent}. {note}".strip(), by=by)


def keep_files(case_id: int, paths: Collection[str], *, note: str = "", by: Actor) -> RecoveryCase:
    """Keep these of the case's files, discard its others, and go on. With no paths the task starts afresh."""
    case, task = _find(case_id, by)
    _require_at_rest(task)
    with _clone_for(task) as clone:
        files = {change.path for change in clone.changes(_base_of(case), case.snapshot)}
        if unknown := sorted(set(paths) - files):
            raise Invalid(paths=f"{unknown[0]} is not among the files of {case}.")
        discarded, work = files - set(paths), ""
        current = clone.changes(task.base_commit, task.work_commit) if task.work_commit else []
        if kept := {change.path for change in current} - discarded:
            work = clone.keep_paths(task.base_commit, task.work_commit, kept)
            keep_for_task(clone, task.pk, work)
    with transaction.atomic():
        locked = _replace_work(task, task.base_commit, work, [path for path in task.conflicts if path in kept])
        if discarded:
            give_guidance(task.subject, word("missions/files_discarded.txt", paths=sorted(discarded)), by=by)
        _go_on(locked, note, by)
        return close_case(case.pk, RESOLVED, f"Kept {len(set(paths))} of {len(files)} files. {note}".strip(), by=by)


def attach_remains(case_id: int, task_id: int, *, note: str = "", by: Actor) -> RecoveryCase:
    """Add the case's files and partial output to another task's work. The case's own task is left as it is."""
    case, source = _find(case_id, by)
    target = Task.objects.filter(pk=task_id, project=source.project_id, kind=Task.Kind.CODE).first()
    if target is None or target == source:
        raise Invalid(task=f"Give the id of another code task of the project {source.project}.")
    _require_at_rest(target)
    with _clone_for(target) as clone:
        tip = work = clone.tip()
        conflicts = set(target.conflicts)
        for base, commit in ((target.base_commit, target.work_commit), (_base_of(case), case.snapshot)):
            if commit:
                replayed = clone.replay(base, commit, work)
                work = clone.commit(replayed.tree, tip, f"Attach {case}", COMMITTER)
                conflicts.update(replayed.conflicts)
        keep_for_task(clone, target.pk, work)
    with transaction.atomic():
        # Whoever wrote the remains must not review them under another task's name.
        target = _replace_work(target, tip, work, sorted(conflicts), contributors=source.contributor_ids)
        give_guidance(target.subject, word("missions/remains_attached.txt", case=case, task=source, note=note), by=by)
        tell(Kind.TASK_EDITED, target, f"was given the remains of {source} by {by}.", by=by, case=case.pk)
        return close_case(case.pk, RESOLVED, f"Its remains were attached to {target}. {note}".strip(), by=by)


def _find(case_id: int, by: Actor) -> tuple[RecoveryCase, Task]:
    require_operator(by, "decides recovery cases")
    case = RecoveryCase.objects.select_related("run").get(pk=case_id)
    if case.status == RESOLVED:
        raise Refused(f"Recovery case {case.pk} is already resolved. {case.resolution}")
    if case.run.kind != Run.Kind.EXECUTION:
        raise Refused(f"Recovery case {case.pk} is about a {case.run.kind} run, which leaves no work. Acknowledge it.")
    return case, case.run.attempt.task


def _base_of(case: RecoveryCase) -> str:
    if not case.partial_files:
        raise Refused(f"The run of {case} left no files.")
    return case.run.attempt.base_commit


def _require_at_rest(task: Task) -> None:
    if task.status not in AT_REST or task.attempts.filter(open=True).exists():
        raise Refused(
            f"The files of task {task.pk} can be changed only while it is queued, blocked or failed and no run has "
            f"them. It is {task.get_status_display().lower()}."
        )


@contextmanager
def _clone_for(task: Task) -> Iterator[Clone]:
    try:
        yield clone_of(task.project)
    except GitError as error:
        raise Refused(f"The work of task {task.pk} was not changed. {error}", gate="git") from None


def _replace_work(seen: Task, base: str, work: str, conflicts: list[str], contributors: Collection[int] = ()) -> Task:
    task = lock_task(seen.pk)
    _require_at_rest(task)
    if task.work_commit != seen.work_commit:
        raise Refused(f"Task {task.pk} changed a moment ago. Look at it again.", gate="stale")
    task.base_commit, task.work_commit, task.conflicts = base, work, conflicts
    task.checked_commit = task.approved_commit = ""
    task.contributor_ids = sorted({*task.contributor_ids, *contributors})
    task.blocked_in = task.blocked_in and Status.QUEUED
    task.save()
    return task


def _go_on(task: Task, note: str, by: Actor) -> None:
    """Send the task to an author. An open question still waits for its answer."""
    task.blocked_in = task.blocked_in and Status.QUEUED
    task.save()
    if note:
        give_guidance(task.subject, note, by=by)
    if task.status != Status.QUEUED and task.awaiting != Awaiting.ANSWER:
        retry_task(task.pk, by=by)
    wake_waiting_work()
