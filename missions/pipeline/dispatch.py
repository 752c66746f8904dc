"""Giving waiting tasks and reviews to free agents, and telling the rest why they wait."""

import operator
from collections.abc import Callable
from functools import reduce

from django.db import transaction
from django.db.models import Q, QuerySet

from agents.models import Agent, Run
from agents.runs.capacity import Capacity, choose_model
from agents.runs.lifecycle import queue_run
from missioncontrol.database import Probe
from missioncontrol.queue import enqueue_on_commit
from missions.models import Attempt, Review, Task
from missions.pipeline.staffing import NO_REVIEWER, Line, Staffing
from missions.pipeline.waiting import RELEASED, TO_EXECUTE, TO_REVIEW, Tally, take_census
from missions.tasks.approval import resume
from missions.tasks.states import Status, locking, move, tell
from notifications.kinds import Kind

MOST_REWORDED = 500  # In one pass, from the head of a line. All of a long one would hold up dispatch for seconds.
_is_any_released = Probe(RELEASED)


def dispatch_work(*, thorough: bool = False) -> None:
    """Start whatever can start. Only a `thorough` pass rewords the reasons that tasks have been given before."""
    lines, released = take_census(), _is_any_released()
    if not lines and not released:
        return
    with transaction.atomic():
        staffing = Staffing(Capacity())
        if released:
            for task in locking(RELEASED, skip_locked=True):
                resume(task)
        # Reviews go first: they finish work that has been paid for.
        for waiting, tallies, pick, start in (
            (TO_REVIEW, lines[Status.IN_REVIEW], staffing.reviewer_for, _start_review),
            (TO_EXECUTE, lines[Status.QUEUED], staffing.author_for, _start_attempt),
        ):
            for line, reason in _serve(waiting, tallies, pick, start, staffing).items():
                if thorough or tallies[line].has_unexplained:
                    _explain(waiting.filter(line.condition), reason, thorough)


def _serve(
    waiting: QuerySet[Task],
    tallies: dict[Line, Tally],
    pick: Callable[[Line], Agent | str],
    start: Callable[[Task, Agent, Staffing], None],
    staffing: Staffing,
) -> dict[Line, str]:
    """Start tasks by priority for as long as any line has a free agent. Returns why the remaining lines wait."""
    while True:
        picks = {line: pick(line) for line, tally in tallies.items() if tally.tasks}
        free = {line: agent for line, agent in picks.items() if isinstance(agent, Agent)}
        startable = reduce(operator.or_, (line.condition for line in free), Q())
        ordered = locking(waiting.filter(startable), skip_locked=True).order_by("rank", "pk")
        if not free or (task := ordered.first()) is None:
            return {line: reason for line, reason in picks.items() if isinstance(reason, str)}
        line = Line.of(task)
        task.project = staffing.projects[task.project_id]
        start(task, free[line], staffing)
        staffing.capacity.claim(free[line])
        tallies[line].tasks -= 1


def _explain(tasks: QuerySet[Task], reason: str, thorough: bool) -> None:
    stale = locking(tasks, skip_locked=True)
    if thorough:
        stale = stale.exclude(why_waiting=reason).order_by("rank", "pk")[:MOST_REWORDED]
    else:
        stale = stale.filter(why_waiting="")
    if reason == NO_REVIEWER:
        for task in stale:
            tell(
                Kind.REVIEW_NEEDED,
                task,
                f"waits. {reason}",
                once=f"no reviewer:{task.work_commit}",
                commit=task.work_commit,
            )
    Task.objects.filter(pk__in=stale.values("pk")).update(why_waiting=reason)


def _start_attempt(task: Task, agent: Agent, staffing: Staffing) -> None:
    number = task.attempts.count() + 1 if task.contributor_ids else 1
    run = _queue(Run.Kind.EXECUTION, task, agent, staffing, after_failure=task.failures > 0)
    attempt = Attempt.objects.create(task=task, number=number, run=run)
    move(task, Status.RUNNING, author=agent, contributor_ids=sorted({*task.contributor_ids, agent.pk}))
    tell(Kind.TASK_STARTED, task, f"was started by {agent} (attempt {number}).", run=run.pk)
    enqueue_on_commit("missions.jobs.execute", attempt.pk)


def _start_review(task: Task, agent: Agent, staffing: Staffing) -> None:
    run = _queue(Run.Kind.REVIEW, task, agent, staffing, after_failure=False)
    review = Review.objects.create(
        task=task, run=run, reviewer=agent.name, commit=task.work_commit, base_commit=task.base_commit, open=True
    )
    Task.objects.filter(pk=task.pk).update(why_waiting="")
    tell(Kind.REVIEW_STARTED, task, f"is being reviewed by {agent}.", run=run.pk)
    enqueue_on_commit("missions.jobs.review", review.pk)


def _queue(kind: Run.Kind, task: Task, agent: Agent, staffing: Staffing, *, after_failure: bool) -> Run:
    return queue_run(
        kind,
        agent,
        task.subject,
        project=task.project,
        allowance_id=task.allowance_id,
        budget_ids=[task.budget_id, *([task.mission_budget_id] if task.mission_budget_id else [])],
        limits=staffing.capacity.limits,
        choice=choose_model(agent, after_failure=after_failure),
    )
