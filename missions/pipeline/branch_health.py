"""Telling a broken branch from a bad change, and holding tasks until the branch is repaired."""

import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from agents.llm import Interrupted
from agents.models import Project
from agents.runs.leases import Hold, hold_lease
from agents.sandbox import SandboxUnavailable
from missioncontrol import limits
from missioncontrol.database import release_connection
from missioncontrol.queue import enqueue_on_commit
from missions.git import Clone, GitError
from missions.models import Check, Task
from missions.pipeline.workspace import Workspace, clone_of, describe_failure
from missions.tasks.states import Awaiting, Status, locking, move
from notifications.events import record_event
from notifications.kinds import Kind

TRUSTED_FOR = timedelta(minutes=15)  # A tree can also break, or heal, through the date or an outside service.
LOOK_AGAIN = timedelta(seconds=5)
CLEAN_STAGES = (Check.Stage.MERGE, Check.Stage.BRANCH)
WAITING = (
    "The check fails on the branch itself, so this task goes on once that is repaired. If it is meant to be the "
    "repair, retry it."
)

_one_at_a_time: dict[int, threading.Lock] = defaultdict(threading.Lock)


def check_cleanly(
    project: Project, hold: Hold, stage: Check.Stage, commit: str, tasks: Sequence[Task] = ()
) -> Check | None:
    """Check a commit in a slot that has only ever held the branch and approved work. Returns the failure, if any."""
    clone = clone_of(project)
    with clone.take_slot("merge") as slot:
        workspace = Workspace(project, clone, slot, hold)
        workspace.check_out(commit)
        return workspace.check(stage, commit, tasks)


def recent_checks(project: Project, clone: Clone, commit: str) -> list[Check]:
    """The clean checks of this commit's tree that still count, newest first."""
    since = max(timezone.now() - TRUSTED_FOR, project.dry_run.requested_at)
    checks = project.checks.filter(tree=clone.tree_of(commit), stage__in=CLEAN_STAGES, created_at__gt=since)
    return list(checks.exclude(is_setup=True, passed=True).order_by("-pk"))


def failure_of_branch(project: Project, hold: Hold, commit: str) -> Check | None:
    """How a commit of the branch fails by itself, if it does. The operator is told once for each breakage."""
    if not project.check_command.strip():
        return None
    release_connection()
    with _one_at_a_time[project.pk]:  # Tasks that fail together share one answer.
        if known := recent_checks(project, clone_of(project), commit):
            return None if known[0].passed else known[0]
        failure = check_cleanly(project, hold, Check.Stage.BRANCH, commit)
    if failure and (green := last_green(project)):
        branch = project.landing_branch
        summary = f"The branch {branch} of {project} is broken at {commit[:10]}. {describe_failure(failure)}"
        record_event(Kind.BRANCH_BROKEN, limits.cut(summary, 1500), about=project, once=f"broken after:{green.pk}")
    return failure


def last_green(project: Project) -> Check | None:
    """A branch that never passed is not broken but unfinished: its dry run said so, and tasks are there to fix it."""
    passed = project.checks.filter(command=project.check_command, passed=True, is_setup=False)
    return passed.exclude(stage=Check.Stage.AUTHOR).order_by("pk").last()


def fail_alike(first: Check, second: Check) -> bool:
    """Whether two checks report the same failures, apart from counts, times and the slot's own path."""
    return first.command == second.command and _complaints(first.output) == _complaints(second.output)


def _complaints(output: str) -> set[str]:
    lines = set(re.sub(r"slots/(work|merge)-|0x[0-9a-f]+|\d+", "", output).splitlines())
    return {line for line in lines if re.search(r"fail|error|not ok|panic", line, re.IGNORECASE)} or lines


def wait_for_repair(task: Task) -> None:
    """Hold a locked task where it is, without blame."""
    move(task, Status(task.status), awaiting=Awaiting.BRANCH, why=WAITING, not_before=timezone.now() + LOOK_AGAIN)


def lease_name(project_id: int) -> str:
    return f"branch:{project_id}"


def watch_branch(project_id: int) -> None:
    """Let the tasks that wait for a repair go on, if the branch passes now."""
    waiting = Task.objects.filter(project=project_id, awaiting=Awaiting.BRANCH)
    with hold_lease(lease_name(project_id)) as hold:
        project, repaired = Project.objects.get(pk=project_id), False
        clone = clone_of(project)
        with suppress(Interrupted, GitError, SandboxUnavailable, OSError):
            repaired = failure_of_branch(project, hold, clone.tip()) is None
        with hold.fenced():
            if not repaired:
                waiting.update(not_before=timezone.now() + LOOK_AGAIN * (6 if clone.source.remote else 1))
                return
            for task in locking(waiting).order_by("pk"):
                move(task, Status(task.status))
                if task.status == Status.CHECKING:
                    enqueue_on_commit("missions.jobs.check", task.pk)
