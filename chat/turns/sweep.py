"""Repairing what the fast path missed: lost wake-ups, gates that have opened, and turns whose worker is gone."""

from agents.runs.lifecycle import end_crashed_runs
from chat.models import Delivery, Turn
from missioncontrol.queue import enqueue


def sweep_turns() -> None:
    pending = Delivery.objects.filter(status__in=Delivery.PENDING, outside=False)
    if not (sessions := set(pending.values_list("session", flat=True))):
        return
    end_crashed_runs()
    live = Turn.objects.filter(status=Turn.Status.RUNNING)
    for turn_id, session_id, ending in live.values_list("pk", "session", "run__ending"):
        sessions.discard(session_id)
        if ending:
            enqueue("chat.jobs.recover", turn_id)
    for session_id in sessions:
        enqueue("chat.jobs.answer", session_id)
