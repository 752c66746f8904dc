"""The tasks that wait for an agent, and a census of them that costs the same however long the queue is."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now

from missioncontrol.database import run_sql
from missions.models import Attempt, Review, Task
from missions.models.tasks import LINE
from missions.pipeline.staffing import Line
from missions.tasks.states import Awaiting, Status

FOR_REVIEW = Q(status=Status.IN_REVIEW, awaiting=Awaiting.AGENT_REVIEW)
FOR_EXECUTION = Q(status=Status.QUEUED, awaiting="") & (Q(not_before=None) | Q(not_before__lte=Now()))
# Not while the task's last run is still winding down.
IDLE = Task.objects.filter(
    ~Exists(Attempt.objects.filter(task=OuterRef("pk"), open=True)),
    ~Exists(Review.objects.filter(task=OuterRef("pk"), open=True)),
)
# Querysets are built once, because building them costs more than running them.
TO_REVIEW, TO_EXECUTE = IDLE.filter(FOR_REVIEW), IDLE.filter(FOR_EXECUTION)
STARTABLE = IDLE.filter(FOR_REVIEW | FOR_EXECUTION)
RELEASED = Task.objects.filter(Q(held_by__exhausted="") | Q(broken_agent__paused_reason=""), status=Status.BLOCKED)

MOST_COUNTED = 200
# It jumps from the head of each line to the next in the index, and visits only the first tasks of each.
_CENSUS = """
    WITH RECURSIVE waiting AS NOT MATERIALIZED ({waiting}),
    lines AS (
        (SELECT status, line FROM waiting ORDER BY status, line LIMIT 1)
        UNION ALL
        SELECT following.* FROM lines, LATERAL (
            SELECT status, line FROM waiting WHERE (status, line) > (lines.status, lines.line)
            ORDER BY status, line LIMIT 1
        ) AS following
    )
    SELECT status, line,
        (SELECT count(*) FROM (
            SELECT FROM waiting WHERE (status, line) = (lines.status, lines.line) LIMIT {most}
        ) AS counted),
        (SELECT true FROM waiting WHERE (status, line, why_waiting) = (lines.status, lines.line, '') LIMIT 1)
    FROM lines
"""


@dataclass
class Tally:
    """`tasks` is at most `MOST_COUNTED`. A line's other tasks are left to the next pass."""

    tasks: int
    has_unexplained: bool


def take_census() -> dict[str, dict[Line, Tally]]:
    """The lines that hold a task which could start, by status."""
    lines: dict[str, dict[Line, Tally]] = defaultdict(dict)
    for status, key, tasks, unexplained in run_sql(*_statement()):
        lines[status][Line.from_key(key)] = Tally(tasks, bool(unexplained))
    return lines


@cache
def _statement() -> tuple[Any, ...]:
    waiting, values = STARTABLE.values("status", "why_waiting", line=LINE).query.sql_with_params()
    return _CENSUS.format(waiting=waiting, most=MOST_COUNTED), *values
