"""What runs have cost, by the operator's day on which each began."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from django.db.models import Count, F, Func, IntegerField, Min, Q, QuerySet, Sum, Value
from django.utils import timezone

from agents.models import Run


@dataclass(frozen=True)
class Spend:
    """The runs of one day, agent, project and model."""

    day: date
    agent: int
    project: int | None
    model: str
    usd: Decimal
    runs: int
    unpriced: int
    tokens: int


def last_days(count: int) -> list[date]:
    return [timezone.localdate() - timedelta(days=back) for back in reversed(range(count))]


def day_number(column: str, days: Iterable[date]) -> Func:
    """The place of a row's day, from 1. Several times as fast as converting each row to a local date."""
    return Func(F(column), Value(list(map(start_of, days))), function="width_bucket", output_field=IntegerField())


def start_of(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time()))


def read_spend(days: list[date]) -> list[Spend]:
    """The cost of an ended run is final, so those of earlier hours are added up once an hour."""
    hour = (timezone.now() - timedelta(minutes=5)).replace(minute=0, second=0, microsecond=0)
    live_since = Run.objects.filter(status__in=Run.LIVE).aggregate(since=Min("created_at"))["since"]
    border = min(hour, live_since or hour)
    last_ended = Run.objects.filter(created_at__lt=border).order_by("-created_at").values_list("pk", flat=True).first()
    earlier = _add_up_ended(tuple(days), border, last_ended, timezone.get_current_timezone_name()) if last_ended else []
    return earlier + _add_up(Run.objects.filter(created_at__gte=border), days)


@lru_cache(maxsize=8)
def _add_up_ended(days: tuple[date, ...], border: datetime, *_also_depends_on: Any) -> list[Spend]:
    return _add_up(Run.objects.filter(created_at__lt=border), list(days))


def _add_up(runs: QuerySet[Run], days: list[date]) -> list[Spend]:
    tokens = F("input_tokens") + F("cache_write_tokens") + F("output_tokens")
    groups = (
        runs.filter(created_at__gte=start_of(days[0]))
        .annotate(day=day_number("created_at", days))
        .values_list("day", "agent", "project", "model")
        .annotate(Sum("cost_usd"), count=Count("*"), free=Count("pk", filter=Q(unpriced=True)), tokens=Sum(tokens))
    )
    return [Spend(days[number - 1], *rest) for number, *rest in groups]
