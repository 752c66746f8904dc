"""What can be done about a conversation besides posting to it."""

from django.db import transaction

from agents.access.permissions import Permission, require, require_operator
from agents.runs.recovery import resolve_cases
from chat.conversations import lock_conversation, require_member
from chat.floor import end_roundtable
from chat.models import Conversation, Delivery, Roundtable, Thread
from chat.routing import call_off
from chat.streaming.hints import announce_change
from missioncontrol.actor import Actor
from missioncontrol.errors import Refused
from missioncontrol.queue import enqueue_on_commit
from notifications.events import record_event
from notifications.kinds import Kind


@transaction.atomic
def stop_conversation(conversation_id: int, *, by: Actor) -> int:
    """Stop the turns under way, keeping what they have said, and cancel what is queued. Returns how many."""
    require_operator(by, "stops a conversation")
    conversation = lock_conversation(conversation_id)
    if table := Roundtable.objects.filter(conversation=conversation, status=Roundtable.Status.RUNNING).first():
        end_roundtable(table, Roundtable.Status.STOPPED)
    if stopped := call_off(Delivery.objects.filter(session__subject=conversation.subject)):
        _tell(conversation, f"Stopped the replies in “{conversation.title}”.", by)
    return stopped


@transaction.atomic
def retry_delivery(delivery_id: int, *, by: Actor) -> Delivery:
    """Have a failed delivery answered again. What its earlier turns did is not repeated."""
    require_operator(by, "retries a delivery")
    conversation = lock_conversation(Delivery.objects.get(pk=delivery_id).message.conversation_id)
    delivery = Delivery.objects.get(pk=delivery_id)
    if delivery.status != Delivery.Status.FAILED:
        raise Refused(f"Delivery {delivery.pk} is {delivery.status}, and only a failed one can be retried.")
    if not conversation.memberships.filter(session=delivery.session_id, outside=False).exists():
        raise Refused(f"{delivery.session.agent} no longer takes turns in this conversation.", gate="membership")
    delivery.status = Delivery.Status.QUEUED
    delivery.save(update_fields=["status"])
    resolve_cases(delivery.subject, f"Retried by {by}.")
    enqueue_on_commit("chat.jobs.answer", delivery.session_id)
    _tell(conversation, f"Retried {delivery} in “{conversation.title}”.", by)
    return delivery


@transaction.atomic
def close_thread(thread_id: int, *, note: str = "", by: Actor) -> Thread:
    """Nothing more can be posted in it, and what is queued in it is cancelled."""
    require(by, Permission.CLOSE_THREAD)
    conversation = lock_conversation(Thread.objects.get(pk=thread_id).conversation_id)
    require_member(conversation.pk, by)
    thread = Thread.objects.get(pk=thread_id)
    if thread.closed:
        raise Refused(f"Thread {thread.pk} is already closed.")
    thread.closed, thread.resolution = True, note
    thread.save(update_fields=["closed", "resolution"])
    call_off(Delivery.objects.filter(message__thread=thread, status=Delivery.Status.QUEUED))
    _tell(conversation, f"Closed the thread “{thread.title}”. {note}".strip(), by)
    return thread


def _tell(conversation: Conversation, summary: str, by: Actor) -> None:
    record_event(Kind.CONVERSATION_CHANGED, summary, about=conversation, by=by, conversation=conversation.pk)
    announce_change(conversation.pk)
