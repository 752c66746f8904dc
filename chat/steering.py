"""What can be done about a conversation besides posting to it."""

from django.db import transaction
from django.db.models import QuerySet

from agents.access.permissions import Permission, require, require_operator
from agents.models import Agent
from agents.money.allowances import allowance_id_of, draw_or_refuse
from agents.runs.leases import StopReason, request_stop
from agents.runs.recovery import resolve_cases
from chat.conversations import lock_conversation, record_change, require_member
from chat.floor import end_roundtable
from chat.models import Delivery, Membership, Message, Roundtable, RoutingDecision, Thread
from chat.routing import deliver, withhold
from missioncontrol.actor import Actor
from missioncontrol.errors import Refused
from missioncontrol.queue import enqueue_on_commit


@transaction.atomic
def stop_conversation(conversation_id: int, *, by: Actor) -> int:
    """Stop the turns under way, keeping what they have said, and cancel what is queued. Returns how many."""
    require_operator(by, "stops a conversation")
    conversation = lock_conversation(conversation_id)
    if table := Roundtable.objects.filter(conversation=conversation, status=Roundtable.Status.RUNNING).first():
        end_roundtable(table, Roundtable.Status.STOPPED)
    if stopped := _call_off(Delivery.objects.filter(session__subject=conversation.subject)):
        record_change(conversation, f"Stopped the replies in “{conversation.title}”.", by)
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
    record_change(conversation, f"Retried {delivery} in “{conversation.title}”.", by)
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
    _call_off(Delivery.objects.filter(message__thread=thread, status=Delivery.Status.QUEUED))
    record_change(conversation, f"Closed the thread “{thread.title}”. {note}".strip(), by)
    return thread


@transaction.atomic
def override_route(
    message_id: int, agent: Agent, *, delivered: bool = True, note: str = "", by: Actor
) -> RoutingDecision:
    """Deliver a message to a member after all, or withdraw it from one that has yet to answer."""
    require(by, Permission.OVERRIDE_ROUTE)
    message = Message.objects.get(pk=message_id)
    conversation = lock_conversation(message.conversation_id)
    require_member(conversation.pk, by)
    reason = f"{'Delivered' if delivered else 'Withdrawn'} by {by}. {note}".strip()
    decision = (_deliver_after_all if delivered else _withdraw)(message, agent, reason, by)
    record_change(conversation, f"The route of {message} to {agent} was overridden. {reason}", by)
    return decision


def _deliver_after_all(message: Message, agent: Agent, reason: str, by: Actor) -> RoutingDecision:
    if (member := Membership.objects.filter(conversation=message.conversation_id, agent=agent).first()) is None:
        raise Refused(f"{agent} is not a member of conversation {message.conversation_id}.", gate="membership")
    if agent.pk == message.agent_id:
        raise Refused("An agent is never woken by its own post.", gate="own_post")
    delivered = message.deliveries.exclude(status=Delivery.Status.CANCELLED)
    if earlier := delivered.filter(session=member.session_id).first():
        raise Refused(f"{agent} has that message already, as {earlier}, which is {earlier.status}.")
    if by.is_agent and not by.granted:
        draw_or_refuse(allowance_id_of(by))
    return deliver(message, member, "override", reason, for_operator=message.by_operator and not by.is_agent).decision


def _withdraw(message: Message, agent: Agent, reason: str, _: Actor) -> RoutingDecision:
    if Roundtable.objects.filter(floor__message=message, floor__session__agent=agent).exists():
        raise Refused(f"{agent} has the floor. Stop the roundtable instead.")
    if not _call_off(message.deliveries.filter(session__agent=agent)):
        raise Refused(f"{agent} has no unanswered delivery of {message}.")
    return withhold(message, agent.pk, "override", reason)


def _call_off(deliveries: QuerySet[Delivery]) -> int:
    """Cancel those that are queued, and stop those that are being answered. Returns how many there were."""
    pending = list(deliveries.filter(status__in=Delivery.PENDING).select_for_update(of=["self"], no_key=True))
    for delivery in pending:
        if delivery.status == Delivery.Status.RUNNING:
            request_stop(delivery.subject, StopReason.CANCEL)
        else:
            Delivery.objects.filter(pk=delivery.pk).update(status=Delivery.Status.CANCELLED, gate="", why_waiting="")
    return len(pending)
