"""What the operator can do to a task."""

from typing import Annotated

from django.db import transaction
from pydantic import Field

from agents.access.permissions import Permission, require, require_operator
from agents.finding import find_agent
from agents.models import Agent
from agents.money.allowances import allowance_id_of, draw_or_refuse, refill
from agents.money.budgets import set_limit
from agents.runs.guidance import give_guidance
from agents.runs.lifecycle import cancel_work
from missioncontrol import limits
from missioncontrol.actor import OPERATOR, Actor
from missioncontrol.errors import Invalid, Refused
from missioncontrol.queue import wake_waiting_work
from missioncontrol.validation import AnyCase, Dollars, Input, Text, Title
from missions.models import Mission, Review, Task
from missions.tasks.approval import resume, seek_approval
from missions.tasks.duplicates import title_key
from missions.tasks.factory import NewTask, create_task, require_on_project, require_reach
from missions.tasks.lessons import teach_author
from missions.tasks.states import Awaiting, Status, close, enqueue_task, lock_task, move, tell, update_dependents
from notifications.kinds import Kind


class TaskChanges(Input):
    """Only the fields that are given change."""

    title: Title = "Unchanged"
    description: Text = ""
    objective: Text = ""
    tags: list[Title] = Field([], max_length=50)
    priority: Annotated[Task.Priority, AnyCase] = Task.Priority.MEDIUM
    assignee: int | None = None
    max_usd: Dollars | None = None


def _refuse(task: Task, rule: str) -> Refused:
    return Refused(f"Task {task.pk} is {task.get_status_display().lower()}, and {rule}.")


@transaction.atomic
def approve_task(task_id: int, *, note: str = "", commit: str = "", by: Actor) -> Task:
    """Approve checked work, also after its reviewer has rejected it. With `commit`, only if that is still the work."""
    task = _lock_for_verdict(task_id, commit, by)
    if task.status == Status.IN_REVIEW and task.reviews.filter(commit=task.work_commit, run=None, approved=True):
        raise _refuse(task, "you have approved it already")
    _record_verdict(task, approved=True, note=note, by=by)
    tell(Kind.REVIEW_APPROVED, task, f"was approved by {by}. {note}", by=by)
    seek_approval(task, overruled=task.status != Status.IN_REVIEW)
    if task.status == Status.MERGING:
        cancel_work(task.subject)
    return task


@transaction.atomic
def reject_task(task_id: int, *, note: str = "", commit: str = "", by: Actor) -> Task:
    """Send checked work back to its author. The operator's own rejection never uses up an attempt."""
    task = _lock_for_verdict(task_id, commit, by)
    _record_verdict(task, approved=False, note=note, by=by)
    tell(Kind.REVIEW_REJECTED, task, f"was rejected by {by}. {note}", by=by)
    cancel_work(task.subject)
    teach_author(task, "rejected", note, by=by)
    feedback = f"The operator rejected your work. {note or 'No reason was given: check it against the task again.'}"
    move(task, Status.QUEUED, feedback=feedback, approved_commit="")
    return task


def _lock_for_verdict(task_id: int, commit: str, by: Actor) -> Task:
    require_operator(by, "approves or rejects a task this way; an agent gives a verdict in a review run")
    task = lock_task(task_id)
    if not task.takes_verdict:
        raise _refuse(task, "only checked work that has yet to be approved takes a verdict")
    if commit and not task.work_commit.startswith(commit):
        raise Refused(f"Task {task.pk} has changed since you saw it. Look at its new diff first.", gate="stale")
    return task


def _record_verdict(task: Task, *, approved: bool, note: str, by: Actor) -> None:
    Review.objects.create(
        task=task,
        reviewer=by.name,
        commit=task.work_commit,
        base_commit=task.base_commit,
        approved=approved,
        notes=note,
    )


@transaction.atomic
def retry_task(task_id: int, *, note: str = "", by: Actor) -> Task:
    """Go on with the same work, with fresh attempts. A note goes to the author."""
    require(by, Permission.ADMINISTER)
    task = lock_task(task_id)
    require_reach(by, task.project)
    if task.awaiting == Awaiting.ANSWER:
        return answer_question(task_id, note or "Decide for yourself.", by=by)
    if not task.is_stuck:
        raise _refuse(task, "only a blocked, failed or cancelled task can be retried")
    if task.mission and task.mission.status in Mission.ENDED:
        raise _refuse(task, f"its mission is {task.mission.status}. Add a new task instead")
    if not by.is_agent or by.granted:
        refill(task.allowance_id, by=OPERATOR)
        Agent.objects.filter(pk__in=[task.author_id or 0, task.broken_agent_id or 0]).update(paused_reason="")
    else:
        draw_or_refuse(allowance_id_of(by))
    task.failures = 0
    tell(Kind.TASK_RETRIED, task, f"was retried by {by}. {note}", by=by)
    if note:
        give_guidance(task.subject, note, by=by)
    if task.status == Status.BLOCKED and not note:
        resume(task)
    else:
        enqueue_task(task)
    update_dependents(task)
    return task


@transaction.atomic
def cancel_task(task_id: int, *, note: str = "", by: Actor) -> Task:
    require(by, Permission.ADMINISTER)
    task = lock_task(task_id)
    require_reach(by, task.project)
    if task.status in (Status.DONE, Status.CANCELLED):
        raise Refused(f"Task {task.pk} is already {task.status}.")
    if task.merge_id:
        raise Refused(f"Task {task.pk} is already landing. Revert it once it has landed.")
    cancel_work(task.subject)
    close(task, Status.CANCELLED)
    tell(Kind.TASK_CANCELLED, task, f"was cancelled by {by}. {note}", by=by)
    return task


@transaction.atomic
def answer_question(task_id: int, answer: str, *, by: Actor) -> Task:
    require_operator(by, "answers an agent's question")
    task = lock_task(task_id)
    if task.awaiting != Awaiting.ANSWER:
        raise _refuse(task, "has no open question")
    if not answer.strip():
        raise Invalid(note="Give an answer.")
    give_guidance(task.subject, f"You asked: {task.question['question']}\nThe answer: {answer}", by=by)
    tell(Kind.QUESTION_ANSWERED, task, f"has its answer: {answer}", by=by)
    move(task, Status.QUEUED)
    return task


@transaction.atomic
def guide_task(task_id: int, text: str, *, by: Actor) -> Task:
    """Reach the task's live run at its next step, and every later run. If it has a question, this is the answer."""
    require_operator(by, "guides a task")
    task = lock_task(task_id)
    if task.awaiting == Awaiting.ANSWER:
        return answer_question(task_id, text, by=by)
    if not text.strip():
        raise Invalid(note="Say something to guide it with.")
    give_guidance(task.subject, text, by=by)
    tell(Kind.TASK_GUIDED, task, f"was given guidance: {limits.cut(text, 500)}", by=by)
    return task


@transaction.atomic
def edit_task(task_id: int, changes: TaskChanges, *, by: Actor) -> Task:
    """Runs that start from now on see the changes. A new assignee takes over the work so far."""
    require_operator(by, "edits a task")
    task, given = lock_task(task_id), changes.model_dump(exclude_unset=True)
    if task.status == Status.DONE:
        raise _refuse(task, "can no longer be edited")
    for name, value in given.items():
        if name == "max_usd":
            set_limit(task.budget_id, value)
            if task.mission_id is None:  # With a cap of its own, it no longer draws on the mission that led to it.
                task.mission_budget = None
        elif name == "assignee":
            task.assignee = find_agent(value, "assignee")
            require_on_project(value, task.project)
        else:
            setattr(task, name, value)
    task.title_key = title_key(task.title)
    task.save()
    tell(Kind.TASK_EDITED, task, f"was edited: {', '.join(given) or 'nothing'}.", by=by)
    wake_waiting_work()
    return task


@transaction.atomic
def revert_task(task_id: int, *, note: str = "", by: Actor) -> Task:
    """Undo a landed task through the merge queue. Returns the task that does so."""
    require_operator(by, "reverts a task")
    landed = lock_task(task_id)
    if landed.status == Status.DONE and (unmerged := landed.handovers.filter(status="open").first()):
        raise Refused(f"The {unmerged} has not been merged, so there is nothing to revert. Delete it instead.")
    if not landed.merged_commit:
        raise _refuse(landed, "has landed nothing to revert")
    if earlier := landed.reverted_by.exclude(status=Status.CANCELLED).first():
        raise Refused(f"Task {landed.pk} is already reverted by task {earlier.pk}.")
    summary = f"This reverts commit {landed.merged_commit}. {note}".strip()
    title = f"Revert “{landed.title[: limits.TITLE - 10]}”"
    task = create_task(NewTask(project=landed.project_id, title=title, description=summary, force=True), by=by)
    teach_author(landed, "reverted", note, by=by)
    # The change from the landed commit back to its parent is the revert.
    task.base_commit, task.work_commit, task.checked_commit = landed.merged_commit, *[landed.base_commit] * 2
    _record_verdict(task, approved=True, note=note, by=by)
    move(task, Status.MERGING, reverts=landed, summary=summary, approved_commit=task.work_commit)
    return task
