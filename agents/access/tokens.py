"""Bearer tokens: the data home's own, lasting ones, and one for each live run."""

import hashlib
import re
import secrets

from django.conf import settings
from django.db import transaction
from django.utils.crypto import constant_time_compare, salted_hmac

from agents.access.permissions import require_operator
from agents.models import Agent, ApiToken, Run
from missioncontrol.actor import OPERATOR, Actor
from missioncontrol.validation import save_valid
from notifications.events import record_event
from notifications.kinds import Kind


def token_of(run: Run) -> str:
    signature = salted_hmac("run token", f"{run.pk}:{run.lease_id}", algorithm="sha256").hexdigest()[:40]
    return f"mcr_{run.pk}_{signature}"


@transaction.atomic
def create_token(name: str = "", agent: Agent | None = None, *, by: Actor) -> tuple[ApiToken, str]:
    """A lasting token and its text, which is not stored."""
    require_operator(by, "makes tokens")
    text = f"mct_{secrets.token_hex(24)}"
    token = ApiToken(name=name, agent=agent, digest=_digest(text))
    save_valid(token)
    record_event(Kind.TOKEN_CREATED, f"Made an API token for {agent or OPERATOR}.", about=agent, by=by)
    return token, text


def run_for(token: str) -> Run | None:
    """The live run whose token this is."""
    if not (match := re.fullmatch(r"mcr_([0-9]{1,18})_\w+", token)):
        return None
    run = Run.objects.select_related("agent", "provider").filter(pk=match[1], status=Run.Status.RUNNING).first()
    return run if run and constant_time_compare(token, token_of(run)) else None


def actor_for(token: str) -> Actor | None:
    if constant_time_compare(token, settings.HOME.operator_token()):
        return OPERATOR
    if run := run_for(token):
        return run.actor
    if lasting := ApiToken.objects.select_related("agent").filter(digest=_digest(token)).first():
        return lasting.agent.as_actor() if lasting.agent else OPERATOR
    return None


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
