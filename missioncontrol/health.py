"""Whether work can run, and which part is at fault when it cannot."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import psycopg
import redis
from django.db import connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from missioncontrol.heartbeats import BEATING_PARTS, SILENCE_SECONDS, find_heartbeat


@dataclass(frozen=True)
class Part:
    name: str
    ok: bool
    detail: str


# Apps add checks of parts that work can do without. One that is not set up answers None.
OPTIONAL_CHECKS: list[Callable[[], Part | None]] = []


def parts() -> list[Part]:
    """The state of the database, Redis, the worker, the scheduler and the bot. For the operator's eyes only."""
    database, *others = _check_essentials()
    return [database, *others, *filter(None, (check() for check in OPTIONAL_CHECKS if database.ok))]


def _check_essentials() -> list[Part]:
    return [_check_database(), *_check_redis_and_heartbeats()]


@require_safe
@never_cache
def health_view(request: HttpRequest) -> JsonResponse:
    if all(part.ok for part in _check_essentials()):
        return JsonResponse({"status": "ok"})
    response = JsonResponse({"status": "unavailable"}, status=503)
    response._has_been_logged = True  # type: ignore[attr-defined]  # Django would log each probe as a server error.
    return response


def _check_database() -> Part:
    # Straight from the pool, because Django's own connection would wait half a minute for a server that is down.
    pool: Any = connection.pool  # type: ignore[attr-defined]
    pool.open()
    try:
        with pool.connection(timeout=2) as borrowed:
            pool.check_connection(borrowed)
            return Part("database", True, f"PostgreSQL {borrowed.info.parameter_status('server_version')}")
    except psycopg.Error as error:
        pool.drain()
        return Part("database", False, f"PostgreSQL does not answer: {error}")


def _check_redis_and_heartbeats() -> list[Part]:
    try:
        beats = {name: find_heartbeat(name) for name in BEATING_PARTS}
    except redis.RedisError as error:
        unknown = [Part(name, False, "Unknown while Redis does not answer") for name in BEATING_PARTS]
        return [Part("redis", False, f"Redis does not answer: {error}"), *unknown]
    silent = f"No sign of life in the last {SILENCE_SECONDS} seconds"
    return [
        Part("redis", True, "Answering"),
        *(Part(name, bool(who), f"Running as {who}" if who else silent) for name, who in beats.items()),
    ]
