"""The headline counts and today's spend, in one query."""

from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cache
from typing import Any

from django.db import connection
from django.db.models import QuerySet
from django.db.models.functions import Now

from agents.models import Agent, Policy, Project, Run
from agents.money.budgets import DAY, standing_budgets
from agents.runs.capacity import Pause
from ceo.inbox import WAITING
from missions.models import Mission, Task

_TOTALS: dict[str, QuerySet[Any]] = {
    "done_in_24_hours": Task.objects.filter(status=Task.Status.DONE, finished_at__gt=Now() - timedelta(days=1)),
    "live_runs": Run.objects.filter(status__in=Run.LIVE),
    "running_missions": Mission.objects.filter(status=Mission.Status.RUNNING),
    "agents": Agent.objects.all(),
    "projects": Project.objects.all(),
}


@dataclass(frozen=True)
class Overview:
    """`tasks` counts the open tasks by status, and `inbox` what waits for the operator by kind."""

    tasks: dict[str, int]
    inbox: dict[str, int]
    needs_you: int
    done_in_24_hours: int
    live_runs: int
    running_missions: int
    agents: int
    projects: int
    spend_today_usd: Decimal
    max_daily_usd: Decimal | None
    tokens_today: int
    stopped: bool


def read_overview() -> Overview:
    with connection.cursor() as cursor:
        cursor.execute(*_statement())
        *counts, spent, cap, tokens, stopped = cursor.fetchone()
    numbers = iter(counts)
    tasks, inbox, totals = ({str(name): next(numbers) for name in names} for names in (Task.OPEN, WAITING, _TOTALS))
    return Overview(
        tasks=tasks,
        inbox=inbox,
        needs_you=sum(inbox.values()),
        **totals,
        spend_today_usd=spent or Decimal(0),
        max_daily_usd=cap,
        tokens_today=tokens or 0,
        stopped=bool(stopped),
    )


@cache
def _statement() -> tuple[str, list[Any]]:
    """Compiled once, because Django takes several times as long to write this as PostgreSQL takes to answer it."""
    counted = [*(Task.objects.filter(status=status) for status in Task.OPEN), *WAITING.values(), *_TOTALS.values()]
    day = standing_budgets([DAY])
    today = day.filter(resets_at__gt=Now())
    columns = [
        *(("(SELECT count(*) FROM ({}) AS counted)", rows.values("pk")) for rows in counted),
        ("({})", today.values("usd_spent")),
        ("({})", day.values("usd_limit")),
        ("({})", today.values("tokens_spent")),
        ("({})", Policy.objects.filter(name=Pause.name, values__stopped=True).values("pk")),
    ]
    compiled = [(shape, *rows.query.sql_with_params()) for shape, rows in columns]
    select = ", ".join(shape.format(sql) for shape, sql, _ in compiled)
    return f"SELECT {select}", [value for _, _, values in compiled for value in values]
