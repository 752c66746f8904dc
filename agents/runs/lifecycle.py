"""A run's states: queued, running, and ended."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from agents.models import Agent, Budget, Charge, Lease, Project, Run
from agents.money.budgets import ExecutionLimits, standing_budgets, standing_keys
from agents.money.gate import CapReached, assume_spent
from agents.runs.capacity import ModelChoice, choose_model
from agents.runs.leases import Hold, LeaseLost, StopReason, remove_dead_leases, request_stop
from missioncontrol.database import lock_until_commit
from missioncontrol.queue import wake_waiting_work

Ending = Run.Ending

STATUS_AFTER = {
    Ending.FINISHED: Run.Status.SUCCEEDED,
    Ending.INTERRUPTED: Run.Status.CANCELLED,
    Ending.CANCELLED: Run.Status.CANCELLED,
    Ending.CRASHED: Run.Status.CRASHED,
}


@dataclass(frozen=True)
class Outcome:
    """How a run ended. `text` is its last words, and `cap` the budget that stopped it."""

    ending: Ending
    error: str = ""
    text: str = ""
    conclusion: dict[str, Any] = field(default_factory=dict)
    cap: Budget | None = None

    @classmethod
    def of_cap(cls, reached: CapReached) -> "Outcome":
        return cls(Ending.CAP, str(reached), cap=reached.budget)

    @classmethod
    def of_stop(cls, hold: Hold) -> "Outcome":
        match hold.stop_reason:
            case StopReason.CANCEL:
                return cls(Ending.CANCELLED, "It was cancelled.")
            case StopReason.DEADLINE:
                return cls(Ending.ERROR, "It ran out of time (max_run_minutes).")
            case StopReason.PAUSE:
                return cls(Ending.INTERRUPTED, "All agents were stopped.")
            case StopReason.SHUTDOWN:
                return cls(Ending.INTERRUPTED, "Mission Control shut down.")
        raise LeaseLost(hold.name)


def queue_run(
    kind: Run.Kind,
    agent: Agent,
    subject: str,
    *,
    project: Project | None,
    allowance_id: int,
    budget_ids: Sequence[int] = (),
    limits: ExecutionLimits | None = None,
    choice: ModelChoice | None = None,
    for_operator: bool = False,
) -> Run:
    """Make a run that draws on its own cap, on `budget_ids` and on the standing budgets. The caller enqueues its job.

    Only a run `for_operator` may use the share of the day that is kept for chat.
    """
    limits, choice = limits or ExecutionLimits.current(), choice or choose_model(agent)
    keys = standing_keys(agent, project, for_operator=for_operator)
    standing = standing_budgets(keys).values_list("pk", flat=True)
    if len(standing) < len(keys):
        lock_until_commit(f"policy:{limits.name}")
        ExecutionLimits.current().apply()
        standing = standing.all()
    own = Budget.objects.create(
        key=kind, label=f"one {kind} run", usd_limit=limits.usd_for(kind), token_limit=limits.max_run_tokens
    )
    return Run.objects.create(
        kind=kind,
        subject=subject,
        agent=agent,
        project=project,
        provider=choice.provider,
        model=choice.model,
        allowance_id=allowance_id,
        budget_ids=[own.pk, *budget_ids, *standing],
    )


def begin_run(run: Run, hold: Hold) -> None:
    """Claim a queued run. A job that arrives twice, or after a cancellation, ends here."""
    run.status, run.lease_id, run.started_at = Run.Status.RUNNING, hold.id, timezone.now()
    queued = Run.objects.filter(pk=run.pk, status=Run.Status.QUEUED)
    if not queued.update(status=run.status, lease_id=run.lease_id, started_at=run.started_at):
        raise LeaseLost(hold.name)


@transaction.atomic(savepoint=False)
def finish_run(run: Run, outcome: Outcome) -> None:
    """End a run, in the same fenced transaction in which its caller acts on the outcome."""
    run.status = STATUS_AFTER.get(outcome.ending, Run.Status.FAILED)
    run.ending, run.error, run.finished_at = outcome.ending, outcome.error, timezone.now()
    run.save(update_fields=["status", "ending", "error", "finished_at"])
    if run.provider_id or run.model:  # Its provider may have been removed meanwhile.
        for charge in Charge.objects.filter(run=run, state=Charge.State.RESERVED).select_related("run"):
            assume_spent(charge)
    wake_waiting_work()


def cancel_work(subject: str) -> None:
    """Stop whatever is being done about `subject`, whose lease has the same name."""
    end_queued_runs(Run.objects.filter(subject=subject), Outcome(Ending.CANCELLED, "It was cancelled."))
    request_stop(subject, StopReason.CANCEL)


def end_queued_runs(runs: QuerySet[Run], outcome: Outcome) -> None:
    for run in runs.filter(status=Run.Status.QUEUED).select_for_update(no_key=True):
        finish_run(run, outcome)


def end_crashed_runs() -> None:
    """Mark the runs whose worker is gone. Each app's sweep then finds its own rows whose run has ended."""
    remove_dead_leases()
    orphans = Run.objects.filter(~Exists(Lease.objects.filter(pk=OuterRef("lease_id"))), status=Run.Status.RUNNING)
    for run_id in orphans.values_list("pk", flat=True):
        with transaction.atomic():
            if run := orphans.filter(pk=run_id).select_for_update(no_key=True).first():
                finish_run(run, Outcome(Ending.CRASHED, "Its worker vanished."))
