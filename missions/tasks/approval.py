"""Whose verdicts a task's checked commit still needs."""

from agents.models import Project
from agents.runs.lifecycle import cancel_work
from missions.models import Review, Task
from missions.tasks.states import Awaiting, Status, enqueue_task, locking, move, tell
from notifications.kinds import Kind


def approvals_of(task: Task) -> list[Review]:
    """Oldest first. They are picked here and not by a query, so that the merge queue can prefetch them."""
    approvals = (review for review in task.reviews.all() if review.approved and review.commit == task.work_commit)
    return sorted(approvals, key=lambda review: review.pk)


def is_approved_by_operator(task: Task) -> bool:
    return any(review.run_id is None for review in approvals_of(task))


def find_missing_review(task: Task, *, overruled: bool = False) -> Task.Awaiting | None:
    """The next review that the project asks for. The operator may overrule an agent."""
    mode, run_ids = task.project.review, [review.run_id for review in approvals_of(task)]
    by_operator, by_agent = None in run_ids, any(run_ids)
    needs_agent = mode == Project.Review.BOTH or (mode == Project.Review.AGENT and not by_operator)
    needs_operator = mode in (Project.Review.HUMAN, Project.Review.BOTH) or task.protected_changes
    if needs_agent and not (by_agent or overruled):
        return Awaiting.AGENT_REVIEW
    return Awaiting.OPERATOR_REVIEW if needs_operator and not by_operator else None


def seek_approval(task: Task, *, overruled: bool = False) -> None:
    """Move a locked task on to its next review, or to the merge queue."""
    missing = find_missing_review(task, overruled=overruled)
    if missing == Awaiting.AGENT_REVIEW:
        move(task, Status.IN_REVIEW, awaiting=Awaiting.AGENT_REVIEW)
    elif missing:
        why = "It waits for your review."
        if task.protected_changes:
            why = f"It waits for your review, as it changes protected paths: {', '.join(task.protected_changes[:10])}."
        move(task, Status.IN_REVIEW, awaiting=Awaiting.OPERATOR_REVIEW, why=why)
        tell(Kind.REVIEW_NEEDED, task, why.removeprefix("It "), commit=task.work_commit)
    else:
        move(task, Status.MERGING, approved_commit=task.work_commit)


def reconsider_approvals(project: Project) -> None:
    """Hold all checked work that is not landing yet to the project's new kind of review."""
    checked = project.tasks.filter(status__in=[Status.IN_REVIEW, Status.MERGING, Status.BLOCKED], merge=None)
    for task in locking(checked.exclude(awaiting=Awaiting.HANDOVER)).order_by("pk"):
        task.approved_commit = ""
        if task.status == Status.BLOCKED:
            task.save(update_fields=["approved_commit"])
            continue
        seek_approval(task)
        if task.awaiting != Awaiting.AGENT_REVIEW:
            cancel_work(task.subject)


def resume(task: Task) -> None:
    """Go on with a locked, blocked task from the stage at which it was blocked."""
    if task.blocked_in in (Status.IN_REVIEW, Status.MERGING):
        seek_approval(task, overruled=task.approved_commit == task.work_commit)
    else:
        enqueue_task(task)
