"""Everything that waits for the operator. The dashboard, the overview and the bot all read it from here."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import BigIntegerField, Exists, F, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Concat, Now

from agents.models import AdminRequest, Allowance, Budget, RecoveryCase
from missions.models import Mission, Task
from missions.pipeline.staffing import NO_REVIEWER
from notifications.kinds import Kind
from notifications.models import Event

_TASKS = Task.objects.select_related("project", "author", "budget", "held_by")
_UNREVIEWED = Q(awaiting=Task.Awaiting.OPERATOR_REVIEW) | Q(why_waiting=NO_REVIEWER)
_AT_WORK = Mission.objects.filter(budget=OuterRef("pk"), finished_at=None)
_NOT_REFILLED = Allowance.objects.annotate(
    key=Concat(Value("allowance:"), F("pk"), Value(":"), F("refills"), output_field=TextField())
).filter(pk=OuterRef("allowance_id"), key=OuterRef("dedup_key"))

# A task whose own cap or allowance has run out is blocked, and is listed as that and not twice.
WAITING: dict[str, QuerySet[Any]] = {
    "questions": _TASKS.filter(status=Task.Status.BLOCKED, awaiting=Task.Awaiting.ANSWER),
    "reviews": _TASKS.filter(_UNREVIEWED, status=Task.Status.IN_REVIEW),
    "proposals": Mission.objects.filter(status=Mission.Status.PROPOSED).select_related("project", "proposer", "budget"),
    "requests": AdminRequest.objects.filter(status=AdminRequest.Status.PENDING).select_related("agent"),
    "caps": Budget.objects.exclude(exhausted="").filter(Q(resets_at__gt=Now()) | Q(Exists(_AT_WORK), key="mission")),
    # The rows are the events that reported them. Leaving one empty is a decision too, so old ones drop out.
    "allowances": Event.objects.filter(kind=Kind.ALLOWANCE_EXHAUSTED, created_at__gt=Now() - timedelta(days=3))
    .annotate(allowance_id=Cast(KT("data__allowance"), BigIntegerField()))
    .filter(Exists(_NOT_REFILLED), task_id=None),
    "blocked": _TASKS.filter(status=Task.Status.BLOCKED).exclude(awaiting=Task.Awaiting.ANSWER),
    "failed": _TASKS.filter(status=Task.Status.FAILED),
    "cases": RecoveryCase.objects.filter(status=RecoveryCase.Status.OPEN).select_related(
        "run__agent", "run__turn__conversation"
    ),
}

TITLES = {
    "questions": "Questions",
    "reviews": "Reviews",
    "proposals": "Proposals",
    "requests": "Requests",
    "caps": "Caps",
    "allowances": "Allowances",
    "blocked": "Blocked",
    "failed": "Failed",
    "cases": "Recovery",
}


@dataclass(frozen=True)
class Section:
    """The newest `rows` of the `count` things of one kind that wait."""

    kind: str
    title: str
    count: int
    rows: list[Any]


def read_inbox(counts: Mapping[str, int], limit: int = 10) -> list[Section]:
    """The sections that hold something, most pressing first. `counts` is the overview's `inbox`."""
    return [
        Section(kind, TITLES[kind], count, list(WAITING[kind].order_by("-pk")[:limit]))
        for kind, count in counts.items()
        if count
    ]
