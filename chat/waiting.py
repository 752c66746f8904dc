"""Waiting for the answer to a message, and the deliveries of agents that are outside."""

from functools import partial

from django.db import transaction

from chat.conversations import lock_conversation
from chat.models import Delivery
from chat.reading import Json, describe_messages, replies_to
from chat.streaming.hints import agent_group, announce_change, block_until, conversation_group
from missioncontrol.actor import Actor
from missioncontrol.errors import Forbidden

LONGEST_WAIT_SECONDS = 600
DELIVERIES_AT_ONCE = 20


def wait_for_replies(conversation_id: int, message_id: int, seconds: float = LONGEST_WAIT_SECONDS) -> list[Json] | None:
    """The replies, once every delivery of the message has ended; None if that takes longer than `seconds`."""
    block_until(conversation_group(conversation_id), lambda: replies_to(message_id) is not None, seconds)
    return replies_to(message_id)


def pending_deliveries(by: Actor) -> list[Json]:
    """An outside agent's oldest deliveries. Each comes again until it is acknowledged."""
    queued = Delivery.objects.filter(session__agent=_agent_id(by), outside=True, status=Delivery.Status.QUEUED)
    rows = list(queued.order_by("pk").values_list("pk", "decision__reason", "message")[:DELIVERIES_AT_ONCE])
    messages = {message["id"]: message for message in describe_messages([row[2] for row in rows])}
    return [{"id": pk, "reason": reason, "message": messages[message_id]} for pk, reason, message_id in rows]


def wait_for_deliveries(by: Actor, seconds: float) -> list[Json]:
    return block_until(agent_group(_agent_id(by)), partial(pending_deliveries, by), min(seconds, LONGEST_WAIT_SECONDS))


@transaction.atomic
def acknowledge_delivery(delivery_id: int, *, by: Actor) -> Delivery:
    """Acknowledging it twice does no harm."""
    delivery = Delivery.objects.get(pk=delivery_id, session__agent=_agent_id(by), outside=True)
    announce_change(lock_conversation(delivery.message.conversation_id).pk)
    Delivery.objects.filter(pk=delivery.pk, status=Delivery.Status.QUEUED).update(status=Delivery.Status.ACKNOWLEDGED)
    delivery.refresh_from_db()
    return delivery


def _agent_id(by: Actor) -> int:
    if by.agent_id is None or by.run_id:
        raise Forbidden("Deliveries are fetched with an agent's lasting token.")
    return by.agent_id
