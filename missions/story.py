"""Why things are as they are: the story of a task, a mission, a run or a landed commit, from stored records.

Origins, runs, verdicts and landings are read from their own rows, so they are still told once events have been pruned.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from django.db.models import QuerySet

from agents.models import Run
from missioncontrol import limits
from missioncontrol.errors import Invalid
from missioncontrol.wording import dollars
from missions.models import Check, Mission, Review, Task
from notifications.kinds import Kind
from notifications.models import Event

EXCERPT = 2000
REFERENCE = re.compile(r"(task|mission|run|commit)?[\s:#]*([0-9a-f]{1,64})")
TOLD_BY_ROWS = (
    *(Kind.TASK_CREATED, Kind.TASK_STARTED, Kind.TASK_SUBMITTED, Kind.TASK_COMPLETED, Kind.CHECK_PASSED),
    *(Kind.REVIEW_STARTED, Kind.REVIEW_APPROVED, Kind.REVIEW_REJECTED, Kind.RECOVERY_OPENED),
)


@dataclass(frozen=True)
class Entry:
    """`kind` is an event's kind, or `run_started`, `run_ended` or `check`. `ok` is None where nothing was judged."""

    at: datetime
    kind: str
    text: str
    detail: str = ""
    ok: bool | None = None
    task: int | None = None
    run: int | None = None
    check: int | None = None


@dataclass(frozen=True)
class Story:
    """`subject` is `task`, `mission` or `run`. Entries are oldest first."""

    subject: str
    id: int
    title: str
    status: str
    cost_usd: Decimal
    unpriced: bool
    why_waiting: str
    entries: list[Entry]


def find_story(reference: str) -> Story:
    """Takes `task 12`, `mission:3`, `run 40` or `commit 1a2b3c4`. A bare number is a task, a bare hash a commit."""
    if match := REFERENCE.fullmatch(reference.strip().lower()):
        subject, key = match.groups()
        is_id = key.isdecimal() and len(key) <= 18
        if subject == "commit" or (not subject and (not is_id or (len(key) >= 7 and _landed_as(key).exists()))):
            return story_of_commit(key)
        if is_id and subject == "mission":
            return story_of_mission(Mission.objects.get(pk=key))
        if is_id and subject == "run":
            return story_of_run(Run.objects.get(pk=key))
        if is_id:
            return story_of_task(Task.objects.get(pk=key))
    raise Invalid(about="Name a task, mission, run or landed commit: `task 12`, `mission 3`, `run 40` or `1a2b3c4`.")


def story_of_commit(prefix: str) -> Story:
    tasks = list(_landed_as(prefix)[:2])
    if not tasks:
        raise Task.DoesNotExist(f"No task landed as {prefix}.")
    if len(tasks) > 1:
        raise Invalid(about=f"Several landed commits begin with {prefix}. Give more of the hash.")
    return story_of_task(tasks[0])


def story_of_task(task: Task) -> Story:
    runs = list(Run.objects.filter(subject=task.subject).select_related("agent", "attempt"))
    entries = [
        *_tell_events(Event.objects.filter(mission_id=task.mission_id, task_id=None) if task.mission_id else []),
        *_tell_ends(task),
        *(entry for run in runs for entry in _tell_run(run)),
        *map(_tell_check, task.checks.all()),
        *map(_tell_verdict, task.reviews.exclude(approved=None).select_related("run")),
        *_tell_events(Event.objects.filter(task_id=task.pk).exclude(kind__in=TOLD_BY_ROWS)),
    ]
    unpriced = any(run.unpriced for run in runs)
    return Story("task", task.pk, task.title, task.status, task.cost_usd, unpriced, task.why_waiting, _sorted(entries))


def story_of_mission(mission: Mission) -> Story:
    tasks = list(mission.tasks.order_by("pk"))
    subjects = [mission.subject, *(task.subject for task in tasks)]
    runs = list(Run.objects.filter(subject__in=subjects).select_related("agent", "attempt"))
    reviews = Review.objects.filter(task__mission=mission).exclude(approved=None).select_related("run")
    entries = [
        *(entry for task in tasks for entry in _tell_ends(task)),
        *(entry for run in runs for entry in _tell_run(run)),
        *map(_tell_check, Check.objects.filter(tasks__mission=mission).distinct()),
        *map(_tell_verdict, reviews),
        *_tell_events(Event.objects.filter(mission_id=mission.pk).exclude(kind__in=TOLD_BY_ROWS)),
    ]
    waits = [f"Task {task.pk} ({task.title}): {task.why_waiting}" for task in tasks if task.why_waiting]
    why = mission.why_waiting or "\n".join(waits)
    cost, unpriced = mission.cost_usd, any(run.unpriced for run in runs)
    return Story("mission", mission.pk, mission.title, mission.status, cost, unpriced, why, _sorted(entries))


def story_of_run(run: Run) -> Story:
    task = Task.objects.filter(pk=run.task_id or 0).first()
    entries = [
        *([_tell_origin(task)] if task else []),
        *_tell_run(run),
        *map(_tell_verdict, Review.objects.filter(run=run).exclude(approved=None)),
        *_tell_events(Event.objects.filter(run_id=run.pk, created_at__gte=run.created_at)),
    ]
    title = f"{run.get_kind_display()} by {run.agent} on {task or run.subject.replace(':', ' ')}"
    why = "It waits for a worker." if run.status == Run.Status.QUEUED else ""
    return Story("run", run.pk, title, run.status, run.cost_usd, run.unpriced, why, _sorted(entries))


def _landed_as(prefix: str) -> QuerySet[Task]:
    return Task.objects.filter(merged_commit__startswith=prefix)


def _sorted(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: entry.at)


def _tell_origin(task: Task) -> Entry:
    text = f"Task {task.pk} ({task.title}) was asked for by {task.created_by}."
    return Entry(task.created_at, Kind.TASK_CREATED, text, limits.cut(task.description, EXCERPT), task=task.pk)


def _tell_ends(task: Task) -> Iterator[Entry]:
    yield _tell_origin(task)
    if task.status == Task.Status.DONE and task.finished_at:
        text = f"Task {task.pk} {f'landed as {task.merged_commit[:10]}' if task.merged_commit else 'is done'}."
        yield Entry(task.finished_at, Kind.TASK_COMPLETED, text, ok=True, task=task.pk)


def _tell_run(run: Run) -> Iterator[Entry]:
    name = str(run.attempt) if hasattr(run, "attempt") else f"the {run.kind}"
    model = f" with {run.model}" if run.model else ""
    text = f"{run.agent} began {name}{model} (run {run.pk})."
    yield Entry(run.created_at, "run_started", text, task=run.task_id, run=run.pk)
    if run.finished_at:
        verb = "was stopped" if run.status == Run.Status.CANCELLED else run.status
        cost = "unpriced" if run.unpriced and not run.cost_usd else dollars(run.cost_usd)
        text = f"Run {run.pk} {verb} after {run.duration_seconds or 0:,.0f} s ({cost})."
        detail = limits.cut(run.error or run.conclusion.get("summary", ""), EXCERPT)
        ok = None if run.status == Run.Status.CANCELLED else run.status == Run.Status.SUCCEEDED
        yield Entry(run.finished_at, "run_ended", text, detail, ok, run.task_id, run.pk)


def _tell_check(check: Check) -> Entry:
    where = "on top of the branch" if check.stage == Check.Stage.MERGE else "in the author's worktree"
    text = f"The {check} {'passed' if check.passed else 'failed'} {where} ({check.commit[:10]})."
    detail = "" if check.passed else limits.cut(check.output.strip(), EXCERPT)
    return Entry(check.created_at, "check", text, detail, check.passed, check=check.pk)


def _tell_verdict(review: Review) -> Entry:
    kind, verb = (Kind.REVIEW_APPROVED, "approved") if review.approved else (Kind.REVIEW_REJECTED, "rejected")
    at = (review.run.finished_at if review.run else None) or review.created_at
    text = f"Task {review.task_id} was {verb} by {review.reviewer} ({review.commit[:10]})."
    return Entry(at, kind, text, limits.cut(review.notes, EXCERPT), review.approved, review.task_id, review.run_id)


def _tell_events(events: Iterable[Event]) -> Iterator[Entry]:
    for event in events:
        yield Entry(
            event.created_at, event.kind, limits.cut(event.summary, EXCERPT), task=event.task_id, run=event.run_id
        )
