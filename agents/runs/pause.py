"""Stopping and restarting all agents. Their work is kept, and the operator can still chat."""

from django.db import transaction

from agents.access.permissions import require_operator
from agents.models import Lease, Policy, Run
from agents.runs.capacity import CONVERSATIONAL, Pause
from agents.runs.leases import StopReason
from agents.runs.lifecycle import Ending, Outcome, end_queued_runs
from missioncontrol.actor import Actor
from missioncontrol.database import lock_until_commit
from missioncontrol.queue import wake_waiting_work
from notifications.events import record_event
from notifications.kinds import Kind


@transaction.atomic
def stop_all(*, by: Actor) -> None:
    if _switch(stopped=True, by=by):
        record_event(Kind.STOPPED, "Stopped all agents.", by=by)
    end_queued_runs(
        Run.objects.exclude(kind__in=CONVERSATIONAL), Outcome(Ending.INTERRUPTED, "All agents were stopped.")
    )
    Lease.objects.filter(pausable=True, stop_reason="").update(stop_reason=StopReason.PAUSE)


@transaction.atomic
def resume_all(*, by: Actor) -> None:
    if _switch(stopped=False, by=by):
        record_event(Kind.RESUMED, "Resumed all agents.", by=by)
    wake_waiting_work()


def _switch(*, stopped: bool, by: Actor) -> bool:
    require_operator(by, "stops and resumes all agents")
    lock_until_commit("capacity")
    changed = Pause.current().stopped != stopped
    Policy.objects.update_or_create(name=Pause.name, defaults={"values": {"stopped": stopped}})
    return changed
