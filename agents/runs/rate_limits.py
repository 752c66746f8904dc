"""Waiting out a rate limit. The pause is stored, so everyone on the account observes it, across restarts."""

from datetime import timedelta
from itertools import takewhile

from django.db import transaction
from django.utils import timezone

from agents.models import Agent, Provider, Run
from notifications.events import record_event
from notifications.kinds import Kind

DEFAULT_SECONDS = 300
LONGEST_BACK_OFF = 3600
LONGEST_SECONDS = 8 * 24 * 3600


@transaction.atomic
def pause_account(run: Run, cause: str, *, seconds: float | None) -> None:
    """Pause the run's provider, or its agent if that brings its own account."""
    accounts = Provider.objects.filter(pk=run.provider_id) if run.provider_id else Agent.objects.filter(pk=run.agent_id)
    if (account := accounts.select_for_update(no_key=True).first()) is None:  # It was removed during the run.
        return
    # These runs use no attempt and no allowance, so a limit that never lifts must cost ever fewer of them.
    repeats = 0 if account.rate_limited else _count_fruitless_runs(run)
    back_off = min(30 * 2**repeats, LONGEST_BACK_OFF) if repeats else 0
    until = timezone.now() + timedelta(seconds=min(max(seconds or DEFAULT_SECONDS, back_off), LONGEST_SECONDS))
    if not account.rate_limited and (not repeats or (seconds or 0) > LONGEST_BACK_OFF):
        summary = f"{account} has hit a rate limit, so its work waits until {until:%Y-%m-%d %H:%M} UTC. {cause}"
        record_event(Kind.RATE_LIMITED, summary, about=run)
    accounts.update(paused_until=max(until, account.paused_until or until))


def _count_fruitless_runs(run: Run) -> int:
    """How many runs in a row on this subject and account were turned away before they got anywhere."""
    earlier = Run.objects.filter(subject=run.subject, provider=run.provider_id, pk__lt=run.pk).order_by("-pk")
    results = earlier.values_list("ending", "output_tokens")[:10]
    return len(list(takewhile(lambda result: result == (Run.Ending.RATE_LIMIT, 0), results)))
