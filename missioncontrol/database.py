"""Rules for using PostgreSQL from many threads."""

import zlib

from django.conf import settings
from django.db import connection


def release_connection() -> None:
    """Hand this thread's connection back to the pool before waiting for a model, git or a command."""
    if not settings.configured or connection.connection is None:
        return
    if connection.in_atomic_block:
        raise RuntimeError("Slow work must not happen inside a transaction.")
    connection.close()


def lock_until_commit(name: str) -> None:
    """Let one transaction at a time do the thing called `name`."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [zlib.crc32(name.encode())])
