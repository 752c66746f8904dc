"""The CEO's Celery jobs."""

import logging
from typing import Any

from celery import signals

from agents.jobs import job
from agents.starter import ensure_ceo
from ceo.briefings import write_due_briefings
from ceo.telegram.alerts import flush_digest_if_due
from ceo.telegram.link import tell_launcher
from ceo.telegram.messages import prune_messages
from ceo.voice import perform_rewrite
from missioncontrol.database import release_connection
from missioncontrol.errors import Declined
from missions.housekeeping import Retention

logger = logging.getLogger(__name__)


@job
def keep_time() -> None:
    write_due_briefings()
    flush_digest_if_due()


@job
def rewrite(rewrite_id: int) -> None:
    perform_rewrite(rewrite_id)


@job
def prune() -> None:
    prune_messages(Retention.current().event_days)


@signals.worker_init.connect
def _take_office(**_: Any) -> None:
    try:
        ensure_ceo()
        tell_launcher()  # A restored database may hold a token that this data home has not heard of.
    except Declined as error:
        logger.error("The CEO could not be set up. %s", error)
    finally:
        release_connection()
