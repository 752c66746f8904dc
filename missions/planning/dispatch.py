"""Starting the thoughts that wait, and repairing those whose wake-up or worker was lost."""

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now

from agents.models import Agent, Lease, Run
from agents.runs.capacity import Capacity, choose_model
from agents.runs.lifecycle import queue_run
from missioncontrol.queue import enqueue, enqueue_on_commit
from missions.models import Mission, Thought
from missions.pipeline.sweep import LOST_AFTER
from missions.planning.planner import choose_planner, do_without_plan, needs_plan
from missions.planning.states import lock_mission, move

Status = Thought.Status

NOBODY_PLANS = "No agent on the project can plan: each is paused, has no model, or is a command."
WAITING = Thought.objects.filter(status=Status.WAITING).order_by("pk").values_list("pk", "mission")
UNATTENDED = Thought.objects.filter(
    Q(run__status=Run.Status.QUEUED, run__created_at__lt=Now() - LOST_AFTER) | ~Q(run__ending=""),
    ~Exists(Lease.objects.filter(name=OuterRef("run__subject"))),
    status=Status.RUNNING,
).values_list("pk", flat=True)


def start_thoughts() -> None:
    if not (waiting := list(WAITING.all())):
        return
    with transaction.atomic():
        capacity = Capacity()
        for thought_id, mission_id in waiting:
            mission = lock_mission(mission_id) if mission_id else None
            thoughts = Thought.objects.select_for_update(no_key=True, of=["self"]).select_related("agent", "project")
            if thought := thoughts.filter(pk=thought_id, status=Status.WAITING).first():
                thought.mission = mission
                _start_planning(thought, mission, capacity) if mission else _start_cycle(thought, capacity)


def resend_lost_thoughts() -> None:
    for thought_id in UNATTENDED.all():
        enqueue("missions.jobs.think", thought_id)


def _start_cycle(thought: Thought, capacity: Capacity) -> None:
    if thought.agent and thought.project.agents.filter(pk=thought.agent.pk).exists():
        _start(thought, thought.agent, capacity)
    else:
        _drop(thought, "Its agent has left the project.")


def _start_planning(thought: Thought, mission: Mission, capacity: Capacity) -> None:
    if not needs_plan(mission):
        _drop(thought, "The mission needs no plan any more.")
    elif (planner := choose_planner(mission)) is None:
        _drop(thought, NOBODY_PLANS)
        do_without_plan(mission, NOBODY_PLANS)
    else:
        _start(thought, planner, capacity, refusal=mission.budget.refusal if mission.budget.exhausted else "")
        waits = f"It waits for {planner} to plan it. {thought.why_waiting}"
        if (why := waits if thought.why_waiting else f"{planner} is planning it.") != mission.why_waiting:
            move(mission, Mission.Status.APPROVED, why=why)


def _start(thought: Thought, agent: Agent, capacity: Capacity, *, refusal: str = "") -> None:
    if reason := refusal or capacity.check(agent, thought.project).reason:
        if reason != thought.why_waiting:
            thought.why_waiting = reason
            thought.save(update_fields=["why_waiting"])
        return
    thought.run = queue_run(
        Run.Kind.THINK,
        agent,
        thought.subject,
        project=thought.project,
        allowance_id=thought.allowance_id,
        budget_ids=[thought.mission.budget_id] if thought.mission else [],
        limits=capacity.limits,
        choice=choose_model(agent, after_failure=thought.failures > 0),
    )
    thought.agent, thought.status, thought.why_waiting = agent, Status.RUNNING, ""
    thought.save()
    capacity.claim(agent)
    enqueue_on_commit("missions.jobs.think", thought.pk)


def _drop(thought: Thought, why: str) -> None:
    thought.status, thought.summary, thought.why_waiting = Status.CANCELLED, why, ""
    thought.save()
