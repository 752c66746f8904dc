"""A mission's changes of state. Each takes a mission that the caller's transaction has locked.

A mission is locked before its tasks and never after them, which is why a task advances its mission through a job.
"""

from django.utils import timezone

from missioncontrol import limits
from missioncontrol.actor import SYSTEM, Actor
from missions.models import Mission
from notifications.events import record_event
from notifications.kinds import Kind

Status = Mission.Status


def lock_mission(mission_id: int) -> Mission:
    return Mission.objects.select_for_update(no_key=True).get(pk=mission_id)


def tell(kind: Kind, mission: Mission, what: str, *, by: Actor = SYSTEM) -> None:
    """Record an event such as "Mission 3 (Fix login) was approved."."""
    summary = f"Mission {mission.pk} ({mission.title}) {limits.cut(what, 2000)}".strip()
    record_event(kind, summary, about=mission, by=by)


def move(mission: Mission, status: Status, *, why: str = "") -> None:
    mission.status, mission.why_waiting = status, why
    mission.finished_at = None if status in Mission.OPEN else timezone.now()
    mission.save()
