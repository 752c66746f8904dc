"""What a card is about, and the state that this is in.

A card stores the state that its subject was in. Its buttons work only in that state, and once the state has changed,
wherever that was decided, the card shows the outcome instead.
"""

import hashlib
import json
from collections import defaultdict
from datetime import datetime
from typing import Any

from django.db.models import Model, QuerySet

from agents.models import AdminRequest, Allowance, Budget, RecoveryCase
from ceo.models import TelegramMessage
from ceo.telegram.messages import OPEN, settle
from missions.models import Mission, Task
from missions.pipeline.staffing import NO_REVIEWER
from notifications.kinds import Kind
from notifications.models import Event

ROWS: dict[str, QuerySet[Any]] = {
    "task": Task.objects.all(),
    "mission": Mission.objects.select_related("budget"),
    "adminrequest": AdminRequest.objects.all(),
    "budget": Budget.objects.all(),
    "allowance": Allowance.objects.all(),
    "recoverycase": RecoveryCase.objects.all(),
}
DECISIONS = (
    *(Kind.MISSION_APPROVED, Kind.MISSION_REJECTED, Kind.MISSION_CANCELLED, Kind.MISSION_RESUMED),
    *(Kind.REVIEW_APPROVED, Kind.REVIEW_REJECTED, Kind.QUESTION_ANSWERED, Kind.TASK_RETRIED, Kind.TASK_CANCELLED),
)


def subject_of(row: Model) -> str:
    return f"{row._meta.model_name}:{row.pk}"


def find_subject(subject: str) -> Any:
    name, _, pk = subject.partition(":")
    return ROWS[name].filter(pk=pk).first()


def state_of(row: Any) -> str:
    """What about the row the operator is asked to decide on. Empty if nothing is."""
    match row:
        case Task() if waits := waits_for(row):
            return f"{waits}:{_fingerprint(row.work_commit, row.question, waits != 'review' and row.why_waiting)}"
        case Mission(status=Mission.Status.PROPOSED | Mission.Status.FAILED):
            return f"{row.status}:{_fingerprint(row.title, row.description, row.budget.usd_limit)}"
        case AdminRequest(status=AdminRequest.Status.PENDING) | RecoveryCase(status=RecoveryCase.Status.OPEN):
            return str(row.status)
        case Budget() if row.exhausted and not row.lapsed:
            return _fingerprint(row.usd_limit, row.token_limit, row.resets_at)
        case Allowance() if row.used:
            return f"refills:{row.refills}"
    return ""


def waits_for(task: Task) -> str:
    if task.awaiting == Task.Awaiting.ANSWER:
        return "answer"
    if task.status == Task.Status.IN_REVIEW:
        return "review" if task.awaiting == Task.Awaiting.OPERATOR_REVIEW or task.why_waiting == NO_REVIEWER else ""
    return task.status if task.status in (Task.Status.BLOCKED, Task.Status.FAILED) else ""


def _fingerprint(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=str, sort_keys=True).encode()).hexdigest()[:20]


def settle_decided_cards() -> None:
    by_name = defaultdict(list)
    for message in OPEN.only("subject", "state", "created_at"):
        name, _, number = message.subject.partition(":")
        by_name[name].append((int(number), message))
    for name, cards in by_name.items():
        rows = ROWS[name].in_bulk([pk for pk, _ in cards])
        for pk, message in cards:
            if state_of(rows.get(pk)) != message.state:
                settle(TelegramMessage.objects.filter(pk=message.pk), outcome_of(rows.get(pk), message.created_at))


def outcome_of(row: Any, since: datetime) -> str:
    match row:
        case Task() | Mission():
            own = {"task_id": row.pk} if isinstance(row, Task) else {"mission_id": row.pk, "task_id": None}
            decided = Event.objects.filter(kind__in=DECISIONS, created_at__gte=since, **own).order_by("pk").first()
            now = "has changed since this was written. /inbox shows it as it is" if state_of(row) else None
            return decided.summary if decided else f"It {now or f'is now {row.get_status_display().lower()}'}."
        case AdminRequest():
            return f"The request is {row.status}. {row.result}".strip()
        case RecoveryCase():
            return f"The case is {row.status}. {row.resolution}".strip()
        case Budget():
            return "This cap has been changed, or its period is over."
        case Allowance():
            return "The allowance was refilled."
    return "It no longer exists."
