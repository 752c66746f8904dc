"""What a worker does for runs when it starts and stops, and the decorator for jobs that hold leases."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

from celery import shared_task, signals

from agents.memory import vault
from agents.runs.leases import LeaseLost, interrupt_for_shutdown
from agents.team import add_providers_from_environment
from missioncontrol.database import release_connection
from missioncontrol.errors import Declined
from missioncontrol.threads import Coalesced

logger = logging.getLogger(__name__)


def job(function: Callable[..., None]) -> Any:
    """A Celery job. It may arrive twice or late, so finding that its work is someone else's is no error."""

    @wraps(function)
    def run(*arguments: Any) -> None:
        try:
            function(*arguments)
        except LeaseLost as lost:
            logger.debug("%s is not ours: %s", function.__name__, lost)
        finally:
            release_connection()

    return shared_task(run)


_sync_vault = Coalesced(vault.sync_vault)


@job
def sync_vault(changed: bool = False) -> None:
    if changed or vault.is_scan_due():
        _sync_vault()


@signals.worker_init.connect
def _adopt_environment(**_: Any) -> None:
    try:
        add_providers_from_environment()
    except Declined as error:
        logger.error("A provider in the environment was not set up. %s", error)
    finally:
        release_connection()


@signals.worker_shutting_down.connect
def _interrupt_runs(**_: Any) -> None:
    interrupt_for_shutdown()
