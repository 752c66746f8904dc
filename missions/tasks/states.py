"""A task's changes of state. Each takes a task that the caller's transaction has locked."""

from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from agents.models import Agent, Budget
from agents.money.allowances import draw, report_exhausted
from agents.money.budgets import ExecutionLimits
from agents.runs.recovery import resolve_cases
from missioncontrol.actor import SYSTEM, Actor
from missioncontrol.queue import enqueue_on_commit, wake_waiting_work
from missions.models import Handover, Task
from notifications.events import record_event
from notifications.kinds import Kind

Status = Task.Status
Awaiting = Task.Awaiting


def locking(tasks: QuerySet[Task], *, skip_locked: bool = False) -> QuerySet[Task]:
    return tasks.select_for_update(no_key=True, of=["self"], skip_locked=skip_locked)


def lock_task(task_id: int) -> Task:
    return locking(Task.objects.all()).get(pk=task_id)


def tell(kind: Kind, task: Task, what: str, *, by: Actor = SYSTEM, **details: Any) -> None:
    """Record an event such as "Task 3 (Fix login) was cancelled."."""
    record_event(kind, f"Task {task.pk} ({task.title}) {what}".strip(), about=task, by=by, **details)


def move(task: Task, status: Status, *, awaiting: str = "", why: str = "", **fields: Any) -> None:
    """Set the status, and forget whatever the task was waiting for in the last one."""
    cleared: dict[str, Any] = {
        "blocked_in": "",
        "held_by": None,
        "broken_agent": None,
        "not_before": None,
        "question": {},
    }
    if task.mission_id and (status in (Status.RUNNING, *Task.CLOSED) or task.status in Task.CLOSED):
        enqueue_on_commit("missions.jobs.advance", task.mission_id)
    finished_at = timezone.now() if status in Task.CLOSED else None
    changes = {"status": status, "awaiting": awaiting, "why_waiting": why, "finished_at": finished_at}
    for name, value in (cleared | changes | fields).items():
        setattr(task, name, value)
    task.save()
    if status == Status.MERGING and not awaiting:
        enqueue_on_commit("missions.jobs.merge", task.project_id)
    elif status == Status.QUEUED or awaiting == Awaiting.AGENT_REVIEW:
        wake_waiting_work()


def enqueue_task(task: Task) -> None:
    """Queue a task, behind whichever of its dependencies are not done, or are on a branch that is yet to be merged."""
    unmerged = Handover.objects.filter(status=Handover.Status.OPEN)
    missing = task.depends_on.filter(~Q(status=Status.DONE) | Q(pk__in=unmerged.values("task")))
    dependencies = list(missing.order_by("pk").only("title", "status"))
    if not dependencies:
        is_ready_revert = task.awaiting == Awaiting.DEPENDENCY and task.reverts_id and task.approved_commit
        move(task, Status.MERGING if is_ready_revert else Status.QUEUED)
    elif dead := [other for other in dependencies if other.status in (Status.FAILED, Status.CANCELLED)]:
        why = f"It depends on {dead[0]}, which is {dead[0].status}. Retry that task, or cancel this one."
        move(task, Status.QUEUED, awaiting=Awaiting.DEPENDENCY, why=why)
    elif pushed := [other for other in dependencies if other.status == Status.DONE]:
        why = f"It depends on {pushed[0]}, and starts once the {unmerged.filter(task=pushed[0]).first()} is merged."
        move(task, Status.QUEUED, awaiting=Awaiting.DEPENDENCY, why=why)
    else:
        why = f"It depends on {', '.join(map(str, dependencies[:5]))}{', and more' if dependencies[5:] else ''}."
        move(task, Status.QUEUED, awaiting=Awaiting.DEPENDENCY, why=why)


def update_dependents(task: Task) -> None:
    for dependent in locking(task.dependents.filter(awaiting=Awaiting.DEPENDENCY)).order_by("pk"):
        enqueue_task(dependent)


def block(task: Task, why: str, *, held_by: Budget | None = None, broken_agent: Agent | None = None) -> None:
    """Wait for the operator. Raising the cap `held_by`, or repairing `broken_agent`, is enough to go on."""
    stage = task.status if task.status in (Status.IN_REVIEW, Status.MERGING) else Status.QUEUED
    move(task, Status.BLOCKED, why=why, blocked_in=stage, held_by=held_by, broken_agent=broken_agent)
    tell(Kind.TASK_BLOCKED, task, f"is blocked. {why}")


def pay_for_another_round(task: Task) -> bool:
    """Draw on the task's allowance, or block the task if that is used up."""
    if draw(task.allowance_id):
        return True
    stage = Status.IN_REVIEW if task.status == Status.IN_REVIEW else Status.QUEUED
    move(task, Status.BLOCKED, why=report_exhausted(task.allowance_id, about=task), blocked_in=stage)
    return False


def send_back(task: Task, cause: str, feedback: str = "", *, back_off: bool = False) -> None:
    """An attempt has failed. The author gets another with the same work, unless that was the last."""
    task.failures += 1
    task.feedback, task.approved_commit = feedback or cause, ""
    if task.failures >= ExecutionLimits.current().max_attempts:
        why = f"It failed {task.failures} times. Last: {cause}" if task.failures > 1 else cause
        close(task, Status.FAILED, why=why)
        tell(Kind.TASK_PERMANENTLY_FAILED, task, f"has failed for good. {cause}")
        return
    tell(Kind.TASK_FAILED, task, f"goes back to its author. {cause}")
    if not pay_for_another_round(task):
        return
    if back_off:
        pause = timedelta(seconds=2 ** min(task.failures - 1, 8))
        move(task, Status.QUEUED, why="It is pausing before the next attempt.", not_before=timezone.now() + pause)
    else:
        move(task, Status.QUEUED)


def send_back_conflict(task: Task, where: str, conflicts: list[str], feedback: str) -> None:
    """Nobody is at fault, so it uses no attempt."""
    paths = ", ".join(conflicts[:20])
    tell(Kind.MERGE_CONFLICT, task, f"conflicts with {where} in {paths}, and goes back to its author.")
    task.feedback, task.approved_commit, task.checked_commit = feedback, "", ""
    if pay_for_another_round(task):
        move(task, Status.QUEUED)


def turn_away(task: Task, conflicts: list[str]) -> None:
    """Its work cannot go on the branch's tip, as it conflicts there or is there already."""
    if conflicts:
        feedback = "The branch has moved since you handed your work in, and conflicts with it."
        send_back_conflict(task, "the branch", conflicts, feedback)
    else:
        block(task, "The branch already has this change, so there is nothing to land.")


def look_at_handover(task: Task) -> None:
    """Have the task's branch or pull request, if it has one, seen to at once."""
    if task.handovers.filter(status=Handover.Status.OPEN).update(look_at=timezone.now(), active_at=timezone.now()):
        enqueue_on_commit("missions.jobs.follow_handovers", task.project_id)


def close(task: Task, status: Status, *, why: str = "") -> None:
    move(task, status, why=why)
    if status != Status.FAILED:
        resolve_cases(task.subject, f"The task is {status}.")
    if status == Status.CANCELLED:
        look_at_handover(task)
    update_dependents(task)
