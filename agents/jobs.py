"""What a worker does for runs when it starts and stops, and the decorator for jobs that hold leases."""

import logging
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

from celery import shared_task, signals
from django.conf import settings
from django.db import DatabaseError

from agents.memory import vault
from agents.runs.hosts import keep_reporting, on_main_host, queue_of
from agents.runs.joining import require_fit_to_join
from agents.runs.leases import LeaseLost, interrupt_for_shutdown, this_host
from agents.team import add_providers_from_environment
from missioncontrol.database import release_connection
from missioncontrol.errors import Declined
from missioncontrol.threads import Coalesced, start_once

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
@on_main_host
def sync_vault(changed: bool = False) -> None:
    if changed or vault.is_scan_due():
        _sync_vault()


@signals.celeryd_init.connect
def _leave_unless_fit_to_join(**_: Any) -> None:
    if settings.JOINED:
        try:
            require_fit_to_join()
        except (Declined, DatabaseError) as error:  # Celery would log any other exception, and go on.
            sys.exit(f"This worker cannot join. {' '.join(str(error).split())}")


@signals.celeryd_after_setup.connect
def _take_place_among_hosts(instance: Any, **_: Any) -> None:
    if settings.SEVERAL_HOSTS:
        # Left to itself, Celery would also take from each queue that this worker has sent to.
        instance.app.amqp.queues.select([instance.app.conf.task_default_queue, queue_of(this_host())])
        start_once(keep_reporting)


@signals.worker_init.connect
def _adopt_environment(**_: Any) -> None:
    if settings.JOINED:
        return
    try:
        add_providers_from_environment()
    except Declined as error:
        logger.error("A provider in the environment was not set up. %s", error)
    finally:
        release_connection()


@signals.worker_shutting_down.connect
def _interrupt_runs(**_: Any) -> None:
    interrupt_for_shutdown()
