"""Repairing what the fast path missed: lost wake-ups, gates that have opened, and turns whose worker is gone."""

from agents.runs.lifecycle import end_crashed_runs
from chat.models import Delivery, Turn
from missioncontrol.database import Probe
from missioncontrol.queue import enqueue

PENDING = Delivery.objects.filter(status__in=Delivery.PENDING, outside=False)
_is_any_pending = Probe(PENDING)


def sweep_turns() -> None:
    if not _is_any_pending():
        return
    sessions = set(PENDING.values_list("session", flat=True))
    end_crashed_runs()
    live = Turn.objects.filter(status=Turn.Status.RUNNING)
    for turn_id, session_id, ending in live.values_list("pk", "session", "run__ending"):
        sessions.discard(session_id)
        if ending:
            enqueue("chat.jobs.recover", turn_id)
    for session_id in sessions:
        enqueue("chat.jobs.answer", session_id)
