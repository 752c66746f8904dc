"""Ending a run from the gateway. Its program sees only an HTTP error, so the reason goes through the database."""

from django.db import transaction

from agents.models import Budget, Lease, Run
from agents.runs.leases import StopReason
from agents.runs.lifecycle import Ending, Outcome


@transaction.atomic
def halt_run(run: Run, outcome: Outcome) -> None:
    """The first reason stands. A run that has handed in its work is past halting."""
    halt = {"ending": outcome.ending, "error": outcome.error, "cap": outcome.cap.pk if outcome.cap else None}
    assert run.lease_id is not None
    # The lease before the run, as in a fenced transaction.
    lease = Lease.objects.filter(pk=run.lease_id, stop_reason="")
    running = Run.objects.filter(pk=run.pk, status=Run.Status.RUNNING, conclusion={})
    if lease.select_for_update(no_key=True).exists() and running.update(halt=halt):
        lease.update(stop_reason=StopReason.HALT)


def read_halt(run: Run) -> Outcome | None:
    if not (halt := Run.objects.values_list("halt", flat=True).get(pk=run.pk)):
        return None
    return Outcome(Ending(halt["ending"]), halt["error"], cap=Budget.objects.filter(pk=halt["cap"]).first())
