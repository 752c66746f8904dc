"""Checking handed-in work in its author's slot, as feedback, before anyone reviews it."""

import re
from contextlib import suppress

from agents.llm import Interrupted
from agents.redaction import SHORTEST
from agents.runs.leases import hold_lease
from agents.sandbox import SandboxUnavailable
from missions.git import Change, Clone, GitError
from missions.models import Check, Task
from missions.pipeline.workspace import Workspace, author_workspace, describe_failure
from missions.protection import protected_changes
from missions.tasks.approval import seek_approval
from missions.tasks.states import Status, block, lock_task, send_back, tell
from notifications.kinds import Kind

COMPARED_DIFF = 20_000_000


def resume_checking(task_id: int) -> None:
    """Check work whose first check was interrupted."""
    with hold_lease(Task.subject_of(task_id)) as hold:
        if task := Task.objects.select_related("project").filter(pk=task_id, status=Status.CHECKING).first():
            with author_workspace(task.project, hold) as workspace:
                check_work(task, workspace, checked_out=False)


def check_work(task: Task, workspace: Workspace, *, checked_out: bool = True) -> None:
    with suppress(Interrupted):  # It stays `checking`, and the sweep resumes it.
        try:
            if not checked_out:
                workspace.check_out(task.base_commit, workspace.clone.tree_of(task.work_commit))
            _check(task, workspace)
        except (GitError, SandboxUnavailable, OSError) as error:
            with workspace.hold.fenced():
                if (locked := lock_task(task.pk)).status == Status.CHECKING:
                    block(locked, f"Its work could not be checked. {error}")


def _check(task: Task, workspace: Workspace) -> None:
    clone, project = workspace.clone, workspace.project
    cause = feedback = _find_flaw(task, clone)
    if not cause and (failure := workspace.check(Check.Stage.AUTHOR, task.work_commit, [task])):
        cause, feedback = f"The {failure} failed.", describe_failure(failure)
    protected = [] if cause else _protected(task, clone, clone.changes(task.base_commit, task.work_commit))
    unchanged = not cause and _is_unchanged_since_rejection(task, clone)
    with workspace.hold.fenced():
        locked = lock_task(task.pk)
        workspace.hold.hand_over()
        if locked.status != Status.CHECKING or locked.work_commit != task.work_commit:
            return
        if cause:
            send_back(locked, cause, feedback)
            return
        locked.project, locked.checked_commit = project, task.work_commit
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
    if secrets := {name: value for name, value in task.project.secrets.items() if len(value) >= SHORTEST}:
        diff = clone.diff(task.base_commit, task.work_commit, COMPARED_DIFF)
        added = "\n".join(re.findall(r"^\+(.*)", diff, re.MULTILINE))
        if leaked := [name for name, value in secrets.items() if value in added]:
            return f"The change holds the value of the secret {leaked[0]}. Read it from the environment instead."
    return ""


def _protected(task: Task, clone: Clone, changes: list[Change]) -> list[str]:
    return protected_changes(
        changes,
        check_command=task.project.check_command,
        setup_command=task.project.setup_command,
        patterns=task.project.protected_paths,
        before=clone.files(task.base_commit),
        after=clone.files(task.work_commit),
    )


def _is_unchanged_since_rejection(task: Task, clone: Clone) -> bool:
    """Whether this is the rejected change again, allowing for a branch that has moved since."""
    tree = clone.tree_of(task.work_commit)
    return any(
        clone.replay(base, commit, task.base_commit).tree == tree
        for base, commit in task.reviews.filter(approved=False).values_list("base_commit", "commit")
    )
