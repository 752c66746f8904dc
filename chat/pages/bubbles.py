"""Messages with all that is shown around their text, in a fixed number of queries."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import JSONObject
from django.urls import reverse

from agents.models import Agent, TranscriptEntry
from chat.models import Delivery, Message
from chat.reading import Json, cards_by_turn
from missioncontrol.pages.tags import markdown
from missions.models import Artifact, Task

SHOWN_TEXT = 20_000
# For each kind of row that an action makes: its icon, and the name of its page.
MADE = {
    "task": ("square-kanban", "task"),
    "mission": ("flag", "mission"),
    "memory": ("brain", "note"),
    "artifact": ("paperclip", "artifact"),
    "message": ("message-square", "message"),
    "conversation": ("messages-square", "conversation"),
}
NOUNS = {
    "create_task": "task",
    "propose_mission": "mission",
    "remember": "memory",
    "record_decision": "decision",
    "send_message": "message",
}


@dataclass(frozen=True)
class Bubble:
    message: Message
    targets: list[str]
    cards: list[Json]

    @property
    def is_long(self) -> bool:
        return len(self.message.text) > SHOWN_TEXT

    @property
    def html(self) -> str:
        return _render(self.message.text[:SHOWN_TEXT])


# An open conversation is fetched again at every change, and its messages stay as they are.
_render = lru_cache(maxsize=256)(markdown)


def read_bubbles(messages: QuerySet[Message], limit: int) -> list[Bubble]:
    """The latest `limit` of the messages, oldest first."""
    this = OuterRef("pk")
    steps = TranscriptEntry.objects.filter(run=OuterRef("turn__run"))
    reference = JSONObject(id="pk", title="title")
    deliveries = Delivery.objects.filter(message=this).order_by("pk")
    found: list[Any] = list(
        Message.objects.filter(pk__in=messages.order_by("-pk").values("pk")[:limit])
        .select_related("thread", "turn__delivery", "turn__case")
        .defer("turn__case__partial_output")
        .annotate(
            delivered=ArraySubquery(deliveries.values("status")),
            tools=ArraySubquery(steps.filter(kind=TranscriptEntry.Kind.TOOL_CALL).values("tool")),
            reasoned=Exists(steps.filter(kind=TranscriptEntry.Kind.REASONING)),
            attached=ArraySubquery(Artifact.objects.filter(messages=this).values(row=reference)),
            sourced=ArraySubquery(Task.objects.filter(source_messages=this).values(row=reference)),
        )
        .order_by("pk")
    )
    turns = {message.pk: message.turn.pk for message in found if hasattr(message, "turn")}
    cards = cards_by_turn(turns.values())
    targets = {target for message in found for target in message.targets}
    names = dict(Agent.objects.filter(pk__in=targets).values_list("pk", "name"))
    return [
        Bubble(
            message,
            [names.get(target, "a former agent") for target in message.targets],
            [_dress(card) for card in cards[turns.get(message.pk, 0)]],
        )
        for message in found
    ]


def _dress(card: Json) -> Json:
    noun = NOUNS.get(card["operation"], card["operation"] or "action")
    symbol, page = MADE.get(card["type"] or noun, ("zap", ""))
    return card | {
        "noun": noun,
        "icon": symbol,
        "url": reverse(page, args=[card["id"]]) if page and card["id"] else "",
        "title": card["title"] or str(card["arguments"].get("text", "")),
    }
