"""Conversations as every door shows them. Each function takes a fixed number of queries."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import Exists, F, OuterRef, Q

from agents.models import AdminRequest, Packet, RecoveryCase
from chat.models import Action, Conversation, Delivery, Message, Turn
from missions.models import Artifact, Task

Json = dict[str, Any]

PANEL_ROWS = 100
MESSAGE_FIELDS = (
    *("id", "conversation", "thread", "reply_to", "author", "author_kind", "agent", "run", "text", "partial"),
    *("intent", "targets", "expects_reply", "think", "accepted", "created_at"),
)


def describe_action(action: Action) -> Json:
    """A card. One that had to be asked for follows its admin request."""
    status, detail = action.status, action.detail
    if (request := action.admin_request) and request.status == request.Status.APPROVED:
        status, detail = Action.Status.CREATED, request.result
    elif request and request.status == request.Status.REJECTED:
        status, detail = Action.Status.REFUSED, f"The operator rejected it. {request.note}".strip()
    arguments = action.arguments if isinstance(action.arguments, dict) else {}
    return {
        "operation": action.operation,
        "status": str(status),
        "title": str(arguments.get("title", "")),
        "detail": detail,
        "gate": action.gate,
        "type": action.row_model.partition(".")[2],
        "id": action.row_id,
        "admin_request": action.admin_request_id,
        "arguments": arguments,
    }


def cards_by_turn(turn_ids: Iterable[int]) -> dict[int, list[Json]]:
    cards = defaultdict(list)
    for action in Action.objects.filter(turn__in=turn_ids).select_related("admin_request").order_by("pk"):
        cards[action.turn_id].append(describe_action(action))
    return cards


def describe_messages(ids: Sequence[int]) -> list[Json]:
    """Messages in the given order. A reply has its turn's cards as `actions`, and `error` if the turn broke off."""
    links = {
        f"{name}s_": ArraySubquery(relation.through.objects.filter(message=OuterRef("pk")).values(name))
        for name, relation in (("artifact", Message.artifacts), ("task", Message.tasks))
    }
    found = Message.objects.filter(pk__in=ids).values(*MESSAGE_FIELDS, "turn", error=F("turn__error"), **links)
    rows: dict[int, Json] = {row["id"]: dict(row) for row in found}
    cards = cards_by_turn([row["turn"] for row in rows.values() if row["turn"]])
    for row in rows.values():
        row.update(artifacts=row.pop("artifacts_"), tasks=row.pop("tasks_"), error=row["error"] or "")
        row["actions"] = cards[row["turn"]]
    return [rows[message_id] for message_id in ids if message_id in rows]


def explain_route(message: Message) -> list[Json]:
    """Each decision about a message, with the delivery, turns and packets that followed from it."""
    packets = ArraySubquery(Packet.objects.filter(run=OuterRef("run")).order_by("pk").values("pk"))
    turns = defaultdict(list)
    taken = Turn.objects.filter(delivery__message=message).order_by("pk")
    for turn in taken.values("id", "delivery", "status", "error", "run", "reply", "case", packets=packets):
        turns[turn["delivery"]].append(turn)
    deliveries = {
        row["decision"]: {**row, "turns": turns[row["id"]]}
        for row in message.deliveries.values("id", "decision", "session", "status", "outside", "gate", "why_waiting")
    }
    fields = ("id", "agent", "delivered", "rule", "reason", "created_at")
    decisions = message.decisions.order_by("pk").values(*fields, agent_name=F("agent__name"))
    return [{**decision, "delivery": deliveries.get(decision["id"])} for decision in decisions]


def replies_to(message_id: int) -> list[Json] | None:
    """The last reply from each delivery of a message; None while one of them is still to be answered."""
    if Delivery.objects.filter(message=message_id, status__in=Delivery.PENDING).exists():
        return None
    superseded = Turn.objects.filter(delivery=OuterRef("turn__delivery"), pk__gt=OuterRef("turn"))
    replies = Message.objects.filter(~Exists(superseded), reply_to=message_id).exclude(agent=None)
    return describe_messages(list(replies.order_by("pk").values_list("pk", flat=True)))


def deliveries_ahead(message_id: int) -> int:
    """How many earlier messages its sessions have yet to answer."""
    sessions = Delivery.objects.filter(message=message_id).values("session")
    return Delivery.objects.filter(session__in=sessions, status__in=Delivery.PENDING, message__lt=message_id).count()


def describe_panel(conversation: Conversation) -> Json:
    """What stands beside the messages."""
    made = Action.objects.filter(turn__conversation=conversation)
    sourced = Message.tasks.through.objects.filter(message__conversation=conversation).values("task")
    attached = Message.artifacts.through.objects.filter(message__conversation=conversation).values("artifact")
    tasks = Task.objects.filter(Q(pk__in=sourced) | Q(pk=conversation.task_id or 0))
    artifacts = Artifact.objects.filter(
        Q(pk__in=attached) | Q(pk__in=made.filter(row_model="missions.artifact").values("row_id"))
    )
    requests = AdminRequest.objects.filter(pk__in=made.values("admin_request"), status=AdminRequest.Status.PENDING)
    cases = RecoveryCase.objects.filter(turns__conversation=conversation, status=RecoveryCase.Status.OPEN)
    pending = Delivery.objects.filter(session__subject=conversation.subject, status__in=Delivery.PENDING)
    lists: dict[str, Any] = {
        "participants": conversation.memberships.values("agent", "session", "outside", name=F("agent__name")),
        "threads": conversation.threads.values("id", "title", "opener", "expected_responder", "closed", "resolution"),
        "deliveries": pending.values("id", "message", "status", "outside", "why_waiting", agent=F("session__agent")),
        "tasks": tasks.values("id", "title", "status"),
        "artifacts": artifacts.values("id", "title", "type"),
        "admin_requests": requests.values("id", "agent", "operation", "arguments"),
        "recovery_cases": cases.values("id", "run", delivery=F("turns__delivery"), error=F("turns__error")),
    }
    first_by = {"threads": ["closed"]}  # So that closed threads never crowd out an open one.
    return {name: list(rows.order_by(*first_by.get(name, []), "-pk")[:PANEL_ROWS]) for name, rows in lists.items()}
