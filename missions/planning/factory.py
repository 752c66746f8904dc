"""The one way a mission comes to exist, and the gates that it passes."""

from typing import Annotated

from django.db import transaction
from pydantic import Field

from agents.access.permissions import Permission, require, require_operator
from agents.finding import find_agent
from agents.models import Budget, Project
from agents.money.allowances import allowance_id_of, draw_or_refuse, open_allowance
from agents.tools.tool import UNLISTED
from missioncontrol.actor import Actor
from missioncontrol.errors import Refused
from missioncontrol.validation import Dollars, Input, Text, Title
from missions.models import Mission
from missions.planning.approval import AWAITS_APPROVAL, approve_by_policy, approve_mission
from missions.planning.states import Status, tell
from missions.planning.steps import MAX_STEPS, Steps, save_steps
from missions.tasks.duplicates import title_key
from missions.tasks.factory import (
    FactoryLimits,
    lock_factory,
    project_for,
    refuse_duplicate,
    require_reach,
    require_room,
)
from notifications.kinds import Kind


class NewMission(Input):
    title: Title
    description: Text = ""
    steps: Steps = Field([], max_length=MAX_STEPS)
    project: int | None = None
    proposer: Annotated[int | None, UNLISTED] = None
    max_usd: Annotated[Dollars | None, UNLISTED] = None
    force: Annotated[bool, UNLISTED] = False
    approve: Annotated[bool, UNLISTED] = False


@transaction.atomic
def propose_mission(new: NewMission, *, by: Actor) -> Mission:
    require(by, Permission.PROPOSE_MISSION)
    project = project_for(new.project, by)
    if new.force or new.approve or new.max_usd is not None or new.proposer not in (None, by.agent_id):
        require_operator(by, "overrides gates, sets caps and names a proposer")
    proposer, limits = find_agent(by.agent_id or new.proposer, "proposer"), FactoryLimits.current()
    lock_factory(project.pk)
    if not new.force:
        _pass_gates(new, project, limits, by)
    cap = new.max_usd if new.max_usd is not None else limits.max_mission_usd
    mission = Mission.objects.create(
        project=project,
        title=new.title,
        title_key=title_key(new.title),
        description=new.description,
        proposer=proposer,
        created_by=by.name,
        why_waiting=AWAITS_APPROVAL,
        budget=Budget.objects.create(key="mission", label=f"the mission “{new.title[:150]}”", usd_limit=cap),
        allowance=open_allowance(f"the mission “{new.title}”"),
    )
    save_steps(mission, new.steps, by=by)
    if new.approve:
        return approve_mission(mission.pk, by=by)
    if not approve_by_policy(mission, proposed_by=by):
        tell(Kind.MISSION_PROPOSED, mission, f"was proposed by {proposer or by}.", by=by)
    return mission


def _pass_gates(new: NewMission, project: Project, limits: FactoryLimits, by: Actor) -> None:
    require_reach(by, project)
    refuse_duplicate(project.missions.all(), new.title, limits, by)
    if not by.is_agent:
        return
    # Not against other missions' steps: many of those are called "Add tests", and each means its own.
    for step in new.steps:
        refuse_duplicate(project.tasks.filter(mission=None), step.title, limits, by, what=f"The step “{step.title}”")
    if project.missions.filter(status=Status.PROPOSED).count() >= limits.max_open_proposals:
        waiting = f"{limits.max_open_proposals} proposals that await a decision"
        raise Refused(f"{project} has {waiting} already (max_open_proposals).", gate="open_proposals")
    require_room(project, limits, len(new.steps) or 1)
    if not by.granted:
        draw_or_refuse(allowance_id_of(by))
