"""Storing what the bot is to say. It commits with whatever caused it, and the bot process sends it afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from agents.redaction import Redactor
from ceo.models import Rewrite, TelegramButton, TelegramMessage
from ceo.preferences import Notifications, Voice
from ceo.telegram.markup import PIECE, ROOM_FOR_OUTCOME, Formatted, shorten
from notifications import outbox

Kind = TelegramMessage.Kind

SEND = "send"
LABEL = 60
OPEN = TelegramMessage.objects.filter(outcome="").exclude(subject="")


@dataclass(frozen=True)
class Offer:
    """A button. `action` names a function in `ceo.telegram.buttons`; a `final` one settles its message."""

    label: str
    action: str
    arguments: dict[str, Any] = field(default_factory=dict)
    final: bool = True

    @classmethod
    def to_run(cls, label: str, command: str, *, final: bool = False) -> "Offer":
        return cls(label, "run", {"command": command}, final)


def say(
    text: str, offers: Sequence[Offer] = (), *, kind: Kind = Kind.ANSWER, markdown: bool = False, **fields: Any
) -> TelegramMessage:
    """Store a text as however many messages it takes, and return the last, which has the buttons and `fields`."""
    redact = Redactor.of_instance()
    text = redact(text).strip()
    formatted = Formatted.from_markdown(text) if markdown else Formatted.headed(text)
    *first, last = list(formatted.split()) or [Formatted(shorten(text, PIECE) or "(nothing)")]
    common = {"kind": kind, "task_id": fields.pop("task_id", None)}
    TelegramMessage.objects.bulk_create(TelegramMessage(**vars(piece), **common, silent=True) for piece in first)
    message = TelegramMessage.objects.create(**vars(last), **common, **fields)
    TelegramButton.objects.bulk_create(
        TelegramButton(message=message, **vars(offer) | {"label": shorten(redact(offer.label), LABEL)})
        for offer in offers
    )
    outbox.announce(SEND)
    return message


def say_when_voiced(text: str, rewrite: Rewrite | None, *, kind: Kind, **fields: Any) -> TelegramMessage:
    """For what nobody is waiting for: it goes once its rewrite has ended, or its time is up."""
    not_before = timezone.now() + timedelta(seconds=Voice.current().timeout_seconds) if rewrite else None
    silent = Notifications.current().is_night()
    return say(shorten(text, PIECE), kind=kind, rewrite=rewrite, not_before=not_before, silent=silent, **fields)


def reword(messages: QuerySet[TelegramMessage], formatted: Formatted) -> None:
    """Replace the text of messages, sent or not. It has to fit in one."""
    messages.update(**vars(next(formatted.split())), changed=True)
    outbox.announce(SEND)


def settle(messages: QuerySet[TelegramMessage], outcome: str) -> None:
    """Show the outcome in place of the buttons."""
    outcome = shorten(Redactor.of_instance()(outcome), ROOM_FOR_OUTCOME - 10)
    messages.filter(outcome="").update(outcome=outcome, changed=True)
    outbox.announce(SEND)


def prune_messages(days: int) -> None:
    old = TelegramMessage.objects.filter(created_at__lt=timezone.now() - timedelta(days=days))
    old.exclude(pk__in=OPEN.values("pk")).delete()
    Rewrite.objects.filter(briefing=None, created_at__lt=timezone.now() - timedelta(days=days)).delete()
