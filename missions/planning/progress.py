"""A mission's status follows from its tasks."""

from django.db import transaction
from django.db.models import Case, Exists, F, OuterRef, Q, Value, When

from missioncontrol.actor import SYSTEM, Actor
from missioncontrol.wording import dollars
from missions.models import Attempt, Mission, Task
from missions.planning.history import write_history
from missions.planning.states import Status, lock_mission, move, tell
from missions.tasks import states as tasks
from notifications.kinds import Kind
from notifications.models import Event

ENDINGS = {
    Status.COMPLETED: Kind.MISSION_COMPLETED,
    Status.FAILED: Kind.MISSION_FAILED,
    Status.CANCELLED: Kind.MISSION_CANCELLED,
}

_TASKS = Task.objects.filter(mission=OuterRef("pk"))
_NEEDED = Exists(Task.objects.filter(depends_on=OuterRef("pk"), mission=OuterRef("mission"), status__in=Task.OPEN))
# A cancelled step is merely dropped from the plan, unless another step waits for it.
BROKEN_STEPS = Task.objects.filter(Q(status=Task.Status.FAILED) | Q(_NEEDED, status=Task.Status.CANCELLED))
_STARTED = Exists(Attempt.objects.filter(task__mission=OuterRef("pk")))
_OPEN = Exists(_TASKS.filter(status__in=Task.OPEN))
_DUE = Case(
    When(Exists(BROKEN_STEPS.filter(mission=OuterRef("pk"))), then=Value(Status.FAILED)),
    When(_OPEN & _STARTED, then=Value(Status.RUNNING)),
    When(_OPEN | ~Exists(_TASKS), then=Value(Status.APPROVED)),
    When(Exists(_TASKS.filter(status=Task.Status.DONE)), then=Value(Status.COMPLETED)),
    default=Value(Status.CANCELLED),
)
BEHIND = (
    Mission.objects.filter(status__in=[*Mission.UNDER_WAY, Status.FAILED])
    .annotate(due=_DUE)
    .exclude(status=F("due"))
    .values_list("pk", "due")
)


@transaction.atomic
def advance_mission(mission_id: int) -> None:
    update_status(lock_mission(mission_id))


def advance_missions() -> None:
    """The repair, for wake-ups that were lost."""
    for mission_id, _ in BEHIND.all():
        advance_mission(mission_id)


def update_status(mission: Mission) -> None:
    due = dict(BEHIND.filter(pk=mission.pk)).get(mission.pk)
    done, total = _report_done_steps(mission), mission.steps.count()
    if due == Status.COMPLETED:
        end_mission(mission, due, f"is complete: {done} of {total} steps, for {dollars(mission.cost_usd)}.")
    elif due == Status.CANCELLED:
        end_mission(mission, due, "is cancelled, as all its steps are.")
    elif due == Status.FAILED:
        if task := BROKEN_STEPS.filter(mission=mission).order_by("pk").first():  # Unless it was retried just now.
            why = f"Its {task} is {task.status}. {task.why_waiting}".strip()
            end_mission(mission, due, f"has failed. {why}", why=f"{why} Retry it to resume the mission.")
    elif due:
        if mission.status == Status.FAILED:
            tell(Kind.MISSION_RESUMED, mission, "has resumed.")
        move(mission, due)


def _report_done_steps(mission: Mission) -> int:
    """Announce those that are news, and count them all."""
    reported = set(Event.objects.filter(kind=Kind.STEP_COMPLETED, mission_id=mission.pk).values_list("task_id"))
    done = list(mission.tasks.filter(status=Task.Status.DONE).order_by("finished_at", "pk"))
    for task in done:
        if (task.pk,) not in reported:
            tasks.tell(Kind.STEP_COMPLETED, task, f"has completed a step of {mission}.")
    return len(done)


def end_mission(mission: Mission, status: Status, what: str, *, why: str = "", by: Actor = SYSTEM) -> None:
    move(mission, status, why=why)
    tell(ENDINGS[status], mission, what, by=by)
    write_history(mission)
