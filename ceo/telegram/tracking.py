"""The states of a stored message: claim, send, record. One that may have arrived unconfirmed is sent once more."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from agents.runs.leases import Hold
from ceo.models import TelegramButton, TelegramLink, TelegramMessage
from missioncontrol.errors import Refused
from missions.models import Task
from missions.tasks.reading import diff_of
from notifications import outbox

Status = TelegramMessage.Status


@dataclass(frozen=True)
class Parcel:
    """A message to send or, if it has a `message_id` already, to edit."""

    chat_id: int
    message: TelegramMessage
    buttons: list[TelegramButton]

    @property
    def text(self) -> str:
        return f"{self.message.text}\n\n→ {self.message.outcome}" if self.message.outcome else self.message.text


def claim_next(hold: Hold) -> Parcel | None:
    """New messages go first, oldest first, and edits after them."""
    now = timezone.now()
    free = TelegramLink.objects.filter(Q(hold_until=None) | Q(hold_until__lte=now))
    due = TelegramMessage.objects.filter(Q(not_before=None) | Q(not_before__lte=now), status__in=TelegramMessage.UNSENT)
    edits = TelegramMessage.objects.filter(status=Status.SENT, changed=True)
    if not (due | edits).exists() or (chat_id := free.values_list("chat_id", flat=True).first()) is None:
        return None
    if outbox.is_muted():
        due = due.filter(kind=TelegramMessage.Kind.ANSWER)
    with hold.fenced():
        # Only the holder of the lease sends, one at a time, so these were left by a crash.
        for interrupted in TelegramMessage.objects.filter(status=Status.SENDING):
            record_doubt(interrupted, "The bot stopped while it was sending this.")
        if message := due.select_for_update().order_by("pk").first():
            _update(message, status=Status.SENDING, changed=False)
        elif (message := edits.order_by("pk").first()) is None:
            return None
        return Parcel(chat_id, message, [] if message.outcome else list(message.buttons.all()))


def read_diff(message: TelegramMessage) -> bytes:
    """Empty if the task has moved on, as the file must be of the commit that its card names."""
    task = Task.objects.filter(pk=message.task_id or 0, work_commit=message.diff_commit).first()
    try:
        return diff_of(task).encode(errors="replace") if task else b""
    except Refused as refusal:
        return str(refusal).encode(errors="replace")


def record_sent(message: TelegramMessage, message_id: int) -> None:
    _update(message, status=Status.SENT, message_id=message_id, error="")
    TelegramLink.objects.exclude(sending_problem="").update(sending_problem="")


def record_edited(message: TelegramMessage, error: str = "") -> None:
    """Unless it has changed again meanwhile."""
    same = TelegramMessage.objects.filter(pk=message.pk, text=message.text, outcome=message.outcome)
    same.update(changed=False, error=error)


def record_wait(message: TelegramMessage, seconds: float, problem: str = "") -> None:
    """Telegram did not take it, and nothing is to be sent for a while. That outlasts a restart."""
    TelegramLink.objects.update(hold_until=timezone.now() + timedelta(seconds=seconds), sending_problem=problem)
    if message.message_id is None:
        _update(message, status=Status.PENDING)


def record_doubt(message: TelegramMessage, error: str) -> None:
    _update(message, status=Status.DROPPED if message.doubted else Status.UNCERTAIN, doubted=True, error=error)


def record_refusal(message: TelegramMessage, error: str) -> None:
    """It is tried again as plain text. If it was plain, it never holds up the next."""
    if message.entities:
        _update(message, entities=[], error=error, status=Status.SENT if message.message_id else Status.PENDING)
    elif message.message_id:
        record_edited(message, error)
    else:
        _update(message, status=Status.DROPPED, error=error)


def record_move(message: TelegramMessage, chat_id: int) -> None:
    """A group gets a new id, and new ids for its messages, when it becomes a supergroup."""
    TelegramLink.objects.update(chat_id=chat_id)
    TelegramMessage.objects.filter(status=Status.SENT).update(status=Status.DROPPED, message_id=None)
    record_wait(message, 0)


def seconds_until_due() -> float | None:
    """Until the next moment at which something that is held may go."""
    now = timezone.now()
    holds = TelegramLink.objects.filter(hold_until__gt=now).values_list("hold_until", flat=True)
    waits = TelegramMessage.objects.filter(status=Status.PENDING, not_before__gt=now).values_list("not_before")
    return min(((moment - now).total_seconds() for moment in holds.union(waits) if moment), default=None)


def _update(message: TelegramMessage, **fields: object) -> None:
    TelegramMessage.objects.filter(pk=message.pk).update(**fields)
