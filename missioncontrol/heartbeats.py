"""Signs of life that the worker and the scheduler leave in Redis, where they expire. Imports no Django."""

import contextlib
import functools
import os
import socket

import redis

from missioncontrol.home import Home

BEATING_PARTS = ("worker", "scheduler")
INTERVAL_SECONDS = 3
SILENCE_SECONDS = 10


@functools.cache
def redis_client() -> redis.Redis:
    """A client that fails quickly, for callers that can do without Redis."""
    return redis.Redis.from_url(
        Home.current().redis_url(), socket_timeout=2, socket_connect_timeout=2, decode_responses=True
    )


def record_heartbeat(part: str) -> None:
    # Health reports a Redis that is down by itself.
    with contextlib.suppress(redis.RedisError):
        redis_client().set(f"heartbeat:{part}", f"process {os.getpid()} on {socket.gethostname()}", ex=SILENCE_SECONDS)


def find_heartbeat(part: str) -> str | None:
    """Who last showed life as this part, unless it has been silent for too long."""
    who = redis_client().get(f"heartbeat:{part}")
    return str(who) if who else None
