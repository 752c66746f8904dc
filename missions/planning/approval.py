"""Approving a mission, and the limit on doing so without the operator."""

from typing import Any

from django.db import transaction
from pydantic import Field

from agents.access.permissions import Permission, require
from agents.models import Allowance
from agents.money.allowances import draw, open_allowance, refill, report_exhausted
from agents.policies import Count, Policy
from missioncontrol.actor import OPERATOR, Actor
from missioncontrol.errors import Forbidden, Refused
from missioncontrol.queue import wake_waiting_work
from missions.models import Autonomy, Mission, Thought
from missions.planning.states import Status, lock_mission, move, tell
from missions.planning.steps import start_steps
from missions.tasks.factory import lock_factory, require_on_project
from notifications.kinds import Kind

POLICY = Actor("system", "the auto-approval policy")
AWAITS_APPROVAL = "It waits for your approval."


class AutoApproval(Policy):
    name = "auto_approval"

    enabled: bool = Field(False, description="Approve proposals without asking you.")
    max_steps: Count = Field(5, description="A proposal with more steps waits for you.")
    max_in_a_row: Count = Field(
        10, le=1_000_000, description="Agents' proposals approved in a project before you must approve one yourself."
    )

    def apply(self) -> None:
        Allowance.objects.filter(pk__in=Autonomy.objects.values("allowance")).update(size=self.max_in_a_row)


@transaction.atomic
def approve_mission(mission_id: int, *, note: str = "", by: Actor) -> Mission:
    """Its steps become tasks in this same transaction. Without steps it goes to the project's lead for planning."""
    require(by, Permission.APPROVE_MISSION)
    mission = lock_mission(mission_id)
    if mission.status != Status.PROPOSED:
        raise Refused(f"{mission.title} is already {mission.status}.")
    lock_factory(mission.project_id)  # Before the allowance, in the order in which a proposal takes them.
    if by.is_agent and not by.granted:
        require_on_project(by.agent_id, mission.project)
        if by.agent_id == mission.proposer_id:
            raise Forbidden(f"{by} cannot approve its own proposal.")
        if not draw(_autonomy_id(mission)):
            raise Refused("Too many missions in a row were approved without the operator.", gate="max_in_a_row")
        mission.unattended = True
    elif by.kind != "system" and (autonomy := Autonomy.objects.filter(project=mission.project_id).first()):
        refill(autonomy.allowance_id, by=OPERATOR)
    _start(mission, note, by)
    return mission


def approve_by_policy(mission: Mission, *, proposed_by: Actor) -> bool:
    """Approve a new proposal if the policy covers it. If the policy is on and does not, the mission says why."""
    policy = AutoApproval.current()
    if not policy.enabled:
        return False
    if mission.steps.count() > policy.max_steps:
        why = f"It has more steps than auto-approval covers (max_steps is {policy.max_steps})."
    elif proposed_by.is_agent and not draw(allowance_id := _autonomy_id(mission)):
        report_exhausted(allowance_id, about=mission)
        why = f"Auto-approval has reached max_in_a_row ({policy.max_in_a_row}), and goes on once you approve a mission."
    else:
        mission.unattended = True
        _start(mission, "", POLICY)
        return True
    move(mission, Status.PROPOSED, why=f"{AWAITS_APPROVAL} {why}")
    return False


def _autonomy_id(mission: Mission) -> int:
    """An approved mission gets a fresh allowance, so approvals themselves must draw on one that does not renew."""
    label, size = f"missions of {mission.project} approved without you", AutoApproval.current().max_in_a_row
    if_new: dict[str, Any] = {"allowance": lambda: open_allowance(label, size)}
    autonomy, _ = Autonomy.objects.get_or_create(project=mission.project, defaults=if_new)
    return autonomy.allowance_id


def _start(mission: Mission, note: str, by: Actor) -> None:
    planned = mission.steps.exists()
    mission.note = note
    move(mission, Status.APPROVED, why="" if planned else "It waits to be planned.")
    tell(Kind.MISSION_APPROVED, mission, f"was approved by {by}. {note}", by=by)
    if planned:
        start_steps(mission)
    else:
        cause = f"Mission {mission.pk} has no steps."
        Thought.objects.create(project=mission.project, mission=mission, cause=cause, allowance=mission.allowance)
        wake_waiting_work()
