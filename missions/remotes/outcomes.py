"""What becomes of a task when something happens to its branch or pull request. Each takes both rows locked."""

from agents.redaction import Redactor
from agents.runs.lifecycle import cancel_work
from missioncontrol import limits
from missions.models import Handover, Review, Task
from missions.remotes.objections import Objection
from missions.remotes.offering import await_merge
from missions.tasks.states import (
    Awaiting,
    Status,
    block,
    close,
    locking,
    move,
    pay_for_another_round,
    send_back,
    tell,
    update_dependents,
)
from notifications.kinds import Kind

LONGEST_FEEDBACK = 24_000


def is_waiting(task: Task) -> bool:
    return task.awaiting == Awaiting.HANDOVER


def record_delivery(task: Task, handover: Handover) -> None:
    """The outgoing commit is on the branch, and the pull request describes it."""
    if not is_waiting(task):
        return
    commit = handover.outgoing
    handover.head, handover.shared_work, handover.outgoing = commit, handover.outgoing_work, ""
    if handover.as_pull_request:
        await_merge(task, handover)
        tell(Kind.HANDED_OVER, task, f"is ready in the {handover}", url=handover.url, commit=commit)
    else:
        close(task, Status.DONE)
        tell(Kind.TASK_COMPLETED, task, f"was pushed to the {handover} as {commit[:10]}.", branch=handover.branch)


def rebuild_offer(task: Task, handover: Handover) -> None:
    """Someone pushed to the branch since the outgoing commit was built."""
    handover.outgoing = handover.outgoing_work = ""
    if is_waiting(task):
        move(task, Status.MERGING)


def record_merge(task: Task, handover: Handover, start: str, merged: str) -> None:
    """People have merged it, which holds whatever the task was doing meanwhile."""
    _end(handover, Handover.Status.MERGED)
    task.base_commit, task.work_commit, task.merged_commit = start, merged, merged
    if task.status == Status.DONE:
        task.save()
        tell(Kind.HANDOVER_ENDED, task, f"was merged from the {handover} as {merged[:10]}.", commit=merged)
        update_dependents(task)
        return
    unsent = "" if is_waiting(task) else " Any work on it since the last push is left out."
    cancel_work(task.subject)
    close(task, Status.DONE)
    tell(Kind.TASK_COMPLETED, task, f"landed as {merged[:10]} through the {handover}.{unsent}", commit=merged)


def record_closing(task: Task, handover: Handover) -> None:
    _end(handover, Handover.Status.CLOSED)
    if task.status == Status.DONE:
        why = f"The {handover} was deleted before its work was seen on {task.project.landing_branch}."
        tell(Kind.HANDOVER_ENDED, task, f"has lost its branch. {why}")
        for dependent in locking(task.dependents.filter(awaiting=Awaiting.DEPENDENCY)).order_by("pk"):
            block(dependent, f"It depends on {task}. {why} Retry this task to start it regardless, or cancel it.")
    elif task.status != Status.CANCELLED:
        cancel_work(task.subject)
        close(task, Status.CANCELLED)
        tell(Kind.TASK_CANCELLED, task, f"was cancelled, as the {handover} was closed.")


def _end(handover: Handover, status: Handover.Status) -> None:
    handover.status, handover.outgoing, handover.answers = status, "", {}
    handover.save()  # Dependents are about to ask.


def return_to_author(task: Task, handover: Handover, objections: list[Objection], base: str, head: str) -> None:
    """The author goes on from the branch as it is, with whatever people have pushed to it."""
    redact = Redactor.of_instance()
    handover.handled += [objection.key for objection in objections]
    handover.head, handover.shared_work, handover.outgoing_work = head, head, ""
    task.base_commit, task.work_commit, task.checked_commit, task.approved_commit = base, head, "", ""
    share = LONGEST_FEEDBACK // len(objections)
    texts = [limits.cut(redact(objection.text), max(share, 500)) for objection in objections]
    task.feedback = limits.cut("\n\n".join(texts), 2 * LONGEST_FEEDBACK)
    for objection, text in zip(objections, texts, strict=True):
        if objection.kind == "review":
            reviewer = f"{objection.source} on GitHub"
            Review.objects.create(
                task=task, reviewer=reviewer, commit=head, base_commit=base, approved=False, notes=text
            )
            tell(Kind.REVIEW_REJECTED, task, f"was rejected by {reviewer}.")
        elif objection.kind == "conflict":
            tell(Kind.MERGE_CONFLICT, task, f"conflicts with {objection.source}, and goes back to its author.")
    if failed := [objection.source for objection in objections if objection.kind == "ci"]:
        send_back(task, redact(f"CI failed on the {handover}: {limits.cut(', '.join(failed), 500)}."), task.feedback)
    elif pay_for_another_round(task):  # Like the operator's own rejection, it uses no attempt.
        move(task, Status.QUEUED)


def record_trouble(task: Task, handover: Handover, problem: str, *, lasting: bool) -> None:
    """Trouble that needs the operator blocks the task. Any other is only its reason for waiting."""
    why = f"The {handover} cannot be {'delivered' if handover.outgoing else 'followed'}. {problem}"
    if is_waiting(task) and lasting:
        block(task, why)
    elif is_waiting(task):
        move(task, Status.MERGING, awaiting=Awaiting.HANDOVER, why=why)
    elif is_held_up(task, handover):
        task.why_waiting = why
        task.save(update_fields=["why_waiting"])
    elif lasting and why != handover.problem:
        tell(Kind.MERGE_WAITING, task, f"needs you. {why}")
    handover.problem = why


def is_held_up(task: Task, handover: Handover) -> bool:
    return bool(handover.problem) and task.why_waiting == handover.problem and task.status in Task.OPEN


def clear_trouble(task: Task, handover: Handover) -> None:
    if is_held_up(task, handover):
        await_merge(task, handover)
    handover.problem = ""
