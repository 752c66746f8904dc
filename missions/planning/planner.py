"""Who plans a mission that was approved without steps, and what becomes of it if nobody does."""

from django.db import transaction
from pydantic import Field

from agents.models import Agent, Run
from agents.runs.capacity import choose_model
from missioncontrol.actor import SYSTEM, Actor
from missioncontrol.errors import Forbidden, Refused
from missioncontrol.validation import Input
from missions.models import Mission, Thought
from missions.planning.approval import AutoApproval
from missions.planning.states import Status, lock_mission, move, tell
from missions.planning.steps import MAX_STEPS, NewStep, Steps, save_steps, start_steps
from missions.tasks.factory import lock_factory
from notifications.kinds import Kind


class Plan(Input):
    steps: Steps = Field(min_length=1, max_length=MAX_STEPS)


def choose_planner(mission: Mission) -> Agent | None:
    """The project's lead, one that works before one that only manages. Failing that the proposer, then anyone."""
    team = mission.project.agents.select_related("provider", "fallback_provider")
    return min(
        filter(_can_plan, team),
        key=lambda agent: (
            agent.type != Agent.Type.LEAD and agent.role.lower() != "lead",
            agent.role.lower() == "ceo",
            agent.pk != mission.proposer_id,
            agent.is_reviewer,
            agent.pk,
        ),
        default=None,
    )


def _can_plan(agent: Agent) -> bool:
    if agent.paused_reason:
        return False
    if agent.runtime == Agent.Runtime.COMMAND:  # One that was written to edit files would not know how.
        return agent.type == Agent.Type.LEAD
    return agent.runtime != Agent.Runtime.BUILTIN or choose_model(agent).provider is not None


def is_planning(run: Run) -> bool:
    return run.subject.startswith("mission:")


def most_steps(mission: Mission) -> int:
    """Leaving out the steps must not be a way round the policy's limit on them."""
    return max(AutoApproval.current().max_steps, 1) if mission.unattended else MAX_STEPS


@transaction.atomic
def plan_mission(plan: Plan, *, by: Actor) -> Mission:
    planning = Thought.objects.filter(run=by.run_id or 0, run__status=Run.Status.RUNNING).first()
    if planning is None or planning.mission_id is None:
        raise Forbidden("Only the run that is planning a mission can give its plan.")
    mission = lock_mission(planning.mission_id)
    if not needs_plan(mission):
        raise Refused(f"{mission.title} is {mission.status}, and needs no plan any more.")
    if len(plan.steps) > most_steps(mission):
        raise Refused(f"This mission may have {most_steps(mission)} steps at most.", gate="max_steps")
    _adopt(mission, plan.steps, f"{by} planned it.", by)
    return mission


def needs_plan(mission: Mission) -> bool:
    return mission.status == Status.APPROVED and not mission.steps.exists()


def do_without_plan(mission: Mission, reason: str) -> None:
    """The locked mission becomes a single task, whose prompt carries the mission's description."""
    _adopt(
        mission, [NewStep(title=mission.title, description=mission.description)], f"{reason} It is one task.", SYSTEM
    )


def _adopt(mission: Mission, steps: list[NewStep], note: str, by: Actor) -> None:
    lock_factory(mission.project_id)
    save_steps(mission, steps, by=by)
    mission.plan_note = note
    move(mission, Status.APPROVED)
    tell(Kind.MISSION_PLANNED, mission, f"has {len(steps)} step{'s' * (len(steps) > 1)}. {note}", by=by)
    start_steps(mission)
