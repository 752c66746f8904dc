"""Checking handed-in work in its author's slot, as feedback, before anyone reviews it."""

import re
from contextlib import suppress

from agents.llm import Interrupted
from agents.models import Agent
from agents.redaction import SHORTEST
from agents.runs.leases import hold_lease
from missions.git import Clone
from missions.models import Check, Task
from missions.pipeline.branch_health import fail_alike, failure_of_branch, last_green, wait_for_repair
from missions.pipeline.task_refs import keep_for_task
from missions.pipeline.workspace import Workspace, author_workspace, describe_failure, describe_fault
from missions.protection import protected_changes
from missions.tasks.approval import seek_approval
from missions.tasks.states import Status, block, lock_task, send_back, tell, turn_away
from notifications.kinds import Kind

COMPARED_DIFF = 20_000_000


def resume_checking(task_id: int) -> None:
    """Check work whose first check was interrupted, or was held up by a broken branch."""
    with hold_lease(Task.subject_of(task_id)) as hold:
        tasks = Task.objects.select_related("project").filter(status=Status.CHECKING, awaiting="")
        if task := tasks.filter(pk=task_id).first():
            with author_workspace(task.project, hold) as workspace:
                check_work(task, workspace, checked_out=False)


def check_work(task: Task, workspace: Workspace, *, checked_out: bool = True) -> None:
    with suppress(Interrupted):  # It stays `checking`, and the sweep resumes it.
        try:
            workspace.project.refresh_from_db()  # It was read before the agent began, maybe an hour ago.
            if not checked_out:
                if not _catch_up(task, workspace):
                    return
                workspace.check_out(task.base_commit, workspace.clone.tree_of(task.work_commit))
            _check(task, workspace)
        except Exception as error:
            fault = describe_fault(error)
            with workspace.hold.fenced():
                if (locked := lock_task(task.pk)).status == Status.CHECKING:
                    block(locked, f"Its work could not be checked. {fault}")


def _catch_up(task: Task, workspace: Workspace) -> bool:
    """Put the work on the branch's tip. False if it cannot go there, as on its old base it might never pass."""
    clone = workspace.clone
    tip = clone.latest_tip()
    if tip == task.base_commit:
        return True
    replayed = clone.replay(task.base_commit, task.work_commit, tip)
    if replayed.conflicts or replayed.tree == clone.tree_of(tip):
        with workspace.hold.fenced():
            locked = lock_task(task.pk)
            workspace.hold.hand_over()
            if locked.status == Status.CHECKING:
                turn_away(locked, replayed.conflicts)
        return False
    commit = clone.commit(replayed.tree, tip, "Snapshot", task.created_by)
    keep_for_task(clone, task.pk, commit)
    with workspace.hold.fenced():
        unchanged = Task.objects.filter(pk=task.pk, status=Status.CHECKING, work_commit=task.work_commit)
        unchanged.update(base_commit=tip, work_commit=commit)
    task.base_commit, task.work_commit = tip, commit
    return True


def _branch_is_to_blame(task: Task, failure: Check, workspace: Workspace) -> bool:
    if last_green(workspace.project) is None:
        return False
    without_it = failure_of_branch(workspace.project, workspace.hold, task.base_commit)
    return without_it is not None and fail_alike(failure, without_it)


def _check(task: Task, workspace: Workspace) -> None:
    clone, project, innocent = workspace.clone, workspace.project, False
    cause = feedback = _find_flaw(task, clone)
    if not cause and (failure := workspace.check(Check.Stage.AUTHOR, task.work_commit, [task])):
        cause, feedback = f"The {failure} failed.", describe_failure(failure)
        innocent = _branch_is_to_blame(task, failure, workspace)
    protected = [] if cause else protected_changes(project, clone, task.base_commit, task.work_commit)
    unchanged = not cause and _is_unchanged_since_rejection(task, clone)
    with workspace.hold.fenced():
        locked = lock_task(task.pk)
        workspace.hold.hand_over()
        if locked.status != Status.CHECKING or locked.work_commit != task.work_commit:
            return
        if innocent:
            locked.feedback = f"{feedback}\n\nIt fails in the same way without your change."
            wait_for_repair(locked)
            return
        if cause:
            send_back(locked, cause, feedback)
            return
        locked.checked_commit = task.work_commit
        locked.protected_changes, locked.conflicts = protected, []
        if project.check_command.strip():
            tell(Kind.CHECK_PASSED, locked, "passed its checks.")
        if unchanged:
            block(locked, "Its author changed nothing after it was rejected. Approve it, guide it or cancel it.")
        else:
            seek_approval(locked)


def _find_flaw(task: Task, clone: Clone) -> str:
    if task.conflicts and (unresolved := clone.conflict_markers(task.work_commit, task.conflicts)):
        return f"Conflict markers are still in {', '.join(unresolved)}."
    credentials = Agent.objects.filter(pk__in=task.contributor_ids).values_list("name", "credential")
    known = task.project.secrets | {f"with which {name} signs in": value for name, value in credentials}
    if secrets := {name: value for name, value in known.items() if len(value) >= SHORTEST}:
        diff = clone.diff(task.base_commit, task.work_commit, COMPARED_DIFF)
        added = "\n".join(re.findall(r"^\+(.*)", diff, re.MULTILINE))
        if leaked := [name for name, value in secrets.items() if value in added]:
            return f"The change holds the value of the secret {leaked[0]}. Read it from the environment instead."
    return ""


def _is_unchanged_since_rejection(task: Task, clone: Clone) -> bool:
    """Whether this is the rejected change again, allowing for a branch that has moved since."""
    tree = clone.tree_of(task.work_commit)
    return any(
        clone.replay(base, commit, task.base_commit).tree == tree
        for base, commit in task.reviews.filter(approved=False).values_list("base_commit", "commit")
    )
