"""Waiting out a rate limit. The pause is stored, so everyone on the account observes it, across restarts."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from agents.models import Agent, Provider, Run
from notifications.events import record_event
from notifications.kinds import Kind

DEFAULT_SECONDS = 300
LONGEST_SECONDS = 8 * 24 * 3600


@transaction.atomic
def pause_account(run: Run, cause: str, *, seconds: float | None) -> None:
    """Pause the run's provider, or its agent if that brings its own account."""
    accounts = Provider.objects.filter(pk=run.provider_id) if run.provider_id else Agent.objects.filter(pk=run.agent_id)
    account = accounts.select_for_update(no_key=True).get()
    until = timezone.now() + timedelta(seconds=min(seconds or DEFAULT_SECONDS, LONGEST_SECONDS))
    if not account.rate_limited:
        summary = f"{account} has hit a rate limit, so its work waits until {until:%Y-%m-%d %H:%M} UTC. {cause}"
        record_event(Kind.RATE_LIMITED, summary, about=run)
    accounts.update(paused_until=max(until, account.paused_until or until))
