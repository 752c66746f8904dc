"""Rules for using PostgreSQL from many threads."""

import zlib
from collections.abc import Callable
from functools import cached_property
from typing import Any, ParamSpec, TypeVar

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.conf import settings
from django.contrib.postgres.indexes import GinIndex, OpClass
from django.db import connection
from django.db.models import QuerySet
from django.db.models.functions import Upper

P = ParamSpec("P")
T = TypeVar("T")


def release_connection() -> None:
    """Hand this thread's connection back to the pool before waiting for a model, git or a command."""
    if not settings.configured or connection.connection is None:
        return
    if connection.in_atomic_block:
        raise RuntimeError("Slow work must not happen inside a transaction.")
    connection.close()


async def in_thread(function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    """Use the database from a coroutine, on a thread and a connection that are given up straight afterwards."""

    def call() -> T:
        try:
            return function(*arguments, **options)
        finally:
            release_connection()

    async with ThreadSensitiveContext():
        return await sync_to_async(call)()


def run_sql(statement: str, *parameters: Any) -> list[Any]:
    """For the few statements that every run repeats, which the ORM takes longer to write than PostgreSQL to answer."""
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []


class Probe:
    """Whether any of some querysets has a row, in one statement that is written once. For jobs that mostly find none.

    Their conditions must take the time from the database's `Now()`.
    """

    def __init__(self, *querysets: QuerySet[Any]) -> None:
        self._querysets = querysets

    def __call__(self) -> bool:
        return bool(run_sql(*self._statement)[0][0])

    @cached_property
    def _statement(self) -> tuple[Any, ...]:
        parts = [rows.query.exists().sql_with_params() for rows in self._querysets]
        tests = " OR ".join(f"EXISTS ({sql})" for sql, _ in parts)
        return f"SELECT {tests}", *(value for _, values in parts for value in values)


def lock_until_commit(name: str) -> None:
    """Let one transaction at a time do the thing called `name`."""
    run_sql("SELECT pg_advisory_xact_lock(%s)", zlib.crc32(name.encode()))


def substring_index(column: str, name: str) -> GinIndex:
    """Serves `icontains`."""
    return GinIndex(OpClass(Upper(column), name="gin_trgm_ops"), name=name)
