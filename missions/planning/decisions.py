"""What the operator can do to a mission, besides approving it."""

from django.db import transaction

from agents.access.permissions import Permission, require, require_operator
from agents.money.budgets import set_limit
from agents.runs.lifecycle import cancel_work
from missioncontrol.actor import Actor
from missioncontrol.errors import Refused
from missioncontrol.queue import wake_waiting_work
from missioncontrol.validation import Dollars, Input, Text, Title
from missions.models import Mission, Task, Thought
from missions.planning.approval import approve_mission
from missions.planning.progress import BROKEN_STEPS, end_mission, update_status
from missions.planning.states import Status, lock_mission, move, tell
from missions.tasks.decisions import cancel_task, retry_task
from missions.tasks.duplicates import title_key
from missions.tasks.factory import require_on_project, require_reach
from missions.tasks.states import locking
from notifications.kinds import Kind

__all__ = ["MissionChanges", "approve_mission", "cancel_mission", "edit_mission", "reject_mission", "retry_mission"]


class MissionChanges(Input):
    """Only the fields that are given change."""

    title: Title = "Unchanged"
    description: Text = ""
    max_usd: Dollars | None = None


@transaction.atomic
def reject_mission(mission_id: int, *, note: str = "", by: Actor) -> Mission:
    """Later think cycles are shown the note."""
    require(by, Permission.APPROVE_MISSION)
    mission = lock_mission(mission_id)
    require_on_project(None if by.granted else by.agent_id, mission.project)
    if mission.status != Status.PROPOSED:
        raise Refused(f"{mission.title} is already {mission.status}.")
    mission.note = note
    move(mission, Status.REJECTED)
    tell(Kind.MISSION_REJECTED, mission, f"was rejected by {by}. {note}", by=by)
    return mission


@transaction.atomic
def cancel_mission(mission_id: int, *, note: str = "", by: Actor) -> Mission:
    """What has landed stays, and so does a step that is landing at this moment."""
    require(by, Permission.ADMINISTER)
    mission = lock_mission(mission_id)
    require_reach(by, mission.project)
    if mission.status in Mission.ENDED:
        raise Refused(f"{mission.title} is already {mission.status}.")
    Thought.objects.filter(mission=mission, status=Thought.Status.WAITING).update(status=Thought.Status.CANCELLED)
    cancel_work(mission.subject)
    for task in reversed(list(locking(mission.tasks.exclude(status=Task.Status.DONE)).order_by("pk"))):
        if task.status != Task.Status.CANCELLED and not task.merge_id:
            cancel_task(task.pk, note="Its mission was cancelled.", by=by)
    mission.note = note or mission.note
    end_mission(mission, Status.CANCELLED, f"was cancelled by {by}. {note}", by=by)
    return mission


@transaction.atomic
def retry_mission(mission_id: int, *, note: str = "", by: Actor) -> Mission:
    """Retry every step that has made the mission fail. The note goes to their authors."""
    require(by, Permission.ADMINISTER)
    mission = lock_mission(mission_id)
    if mission.status != Status.FAILED:
        raise Refused(f"{mission.title} is {mission.status}, and only a failed mission can be retried.")
    while task := BROKEN_STEPS.filter(mission=mission).order_by("pk").first():
        retry_task(task.pk, note=note, by=by)
    update_status(mission)
    return mission


@transaction.atomic
def edit_mission(mission_id: int, changes: MissionChanges, *, by: Actor) -> Mission:
    """Raising the cap lets the tasks that it held go on."""
    require_operator(by, "edits a mission")
    mission, given = lock_mission(mission_id), changes.model_dump(exclude_unset=True)
    if mission.status in Mission.ENDED:
        raise Refused(f"{mission.title} is {mission.status}, and can no longer be edited.")
    if "max_usd" in given:
        set_limit(mission.budget_id, changes.max_usd)
    mission.title = given.get("title", mission.title)
    mission.description = given.get("description", mission.description)
    mission.title_key = title_key(mission.title)
    mission.save()
    tell(Kind.MISSION_EDITED, mission, f"was edited: {', '.join(given) or 'nothing'}.", by=by)
    wake_waiting_work()
    return mission
