"""Taking back all that a mission has landed."""

from django.db import transaction

from agents.access.permissions import require_operator
from missioncontrol.actor import Actor
from missioncontrol.errors import Refused
from missions.models import Handover, Mission, Task
from missions.planning.decisions import cancel_mission
from missions.planning.states import lock_mission, tell
from missions.tasks.decisions import revert_task
from missions.tasks.states import Status, enqueue_task, lock_task, locking
from notifications.kinds import Kind

_STANDING_REVERTS = Task.objects.exclude(status=Status.CANCELLED).exclude(reverts=None)
REVERTIBLE = Task.objects.exclude(merged_commit="").exclude(pk__in=_STANDING_REVERTS.values("reverts"))


@transaction.atomic
def revert_mission(mission_id: int, *, note: str = "", by: Actor) -> Mission:
    """Cancel what is unfinished, and revert the rest, newest first. Each revert waits for the one before it."""
    require_operator(by, "reverts a mission")
    mission = lock_mission(mission_id)
    tasks = list(locking(mission.tasks.all()).order_by("pk"))
    if landing := next((task for task in tasks if task.merge_id and task.status != Status.DONE), None):
        raise Refused(f"Task {landing.pk} is landing at this moment. Revert the mission once it has.")
    if not (landed := list(REVERTIBLE.filter(mission=mission).order_by("-finished_at", "-pk"))):
        raise Refused(f"{mission.title} has nothing on the branch that is left to revert.")
    if mission.status not in Mission.ENDED:
        mission = cancel_mission(mission.pk, note=note, by=by)
    under_way = _STANDING_REVERTS.filter(reverts__mission=mission, status__in=Task.OPEN)
    reverts = [revert_task(task.pk, note=note, by=by) for task in landed]
    for revert, task in zip(reverts, landed, strict=True):
        # One at a time, because an older change may only come off cleanly once the newer ones have.
        if (
            newer := under_way.filter(reverts__finished_at__gt=task.finished_at)
            .order_by("reverts__finished_at")
            .first()
        ):
            revert.depends_on.add(lock_task(newer.pk))
            enqueue_task(revert)
    unmerged = Handover.objects.filter(task__mission=mission, task__status=Status.DONE, status=Handover.Status.OPEN)
    left = "".join(f" The {handover} is not merged, and is left as it is." for handover in unmerged)
    numbers = ", ".join(str(revert.pk) for revert in reverts)
    tell(Kind.MISSION_REVERTED, mission, f"is being reverted by {by}, in tasks {numbers}.{left} {note}", by=by)
    return mission
