"""Wake a worker. A wake-up may be lost, because a sweep finds in the database whatever was missed."""

import logging
import time

from django.db import transaction
from kombu.exceptions import OperationalError
from redis import RedisError

from missioncontrol.celery import DISPATCHERS, app

logger = logging.getLogger(__name__)

_paused_until = 0.0


def enqueue(job_name: str, *args: object, queue: str | None = None) -> None:
    """Send a job such as "missions.jobs.dispatch" with JSON arguments. Redis being down is not an error."""
    global _paused_until
    started = time.monotonic()
    if started < _paused_until:
        return
    try:
        app.send_task(job_name, args, ignore_result=True, queue=queue)
    except (OperationalError, RedisError, OSError) as error:
        # A Redis that hangs would otherwise cost every caller a time-out. One that refuses costs nothing to retry.
        now = time.monotonic()
        _paused_until = now + 2 * (now - started)
        logger.warning("Left %s to the sweep, because Redis did not take it: %s", job_name, error)


def enqueue_on_commit(job_name: str, *args: object) -> None:
    """Send the job once the current transaction has committed, or now if there is none."""
    transaction.on_commit(lambda: enqueue(job_name, *args))


def wake_waiting_work() -> None:
    """Something that work may be waiting for has changed: a cap, an agent, a free place."""
    for job_name in DISPATCHERS:
        enqueue_on_commit(job_name)
