"""Whose turn it is at a roundtable. The conversation is locked whenever the floor moves."""

from agents.money.allowances import draw, report_exhausted
from chat.models import Conversation, Delivery, Message, Roundtable
from chat.routing import deliver, withhold
from missioncontrol import limits
from notifications.events import record_event
from notifications.kinds import Kind

Status = Roundtable.Status

CLOSING = "closing"


def awaits_topic(conversation: Conversation) -> bool:
    return conversation.kind == Conversation.Kind.ROUNDTABLE and conversation.roundtable.status == Status.WAITING


def open_floor(topic: Message) -> None:
    table = topic.conversation.roundtable
    table.status, table.topic = Status.RUNNING, topic
    _call_next_speaker(table)


def pass_floor(delivery: Delivery, reply: Message | None = None) -> None:
    """Go on once the delivery that held the floor has ended, also if it failed."""
    if table := Roundtable.objects.filter(floor=delivery, status=Status.RUNNING).first():
        if delivery.decision.rule == CLOSING and reply and not reply.partial:
            table.summary = reply
        _call_next_speaker(table)


def _call_next_speaker(table: Roundtable) -> None:
    topic = table.topic
    assert topic is not None
    members = {member.agent_id: member for member in table.conversation.memberships.all()}
    order = [*table.speakers * table.rounds, table.chair_id]
    for agent_id in order[table.speeches :]:
        number = table.speeches // len(table.speakers) + 1
        table.speeches += 1
        if agent_id is None or agent_id not in members:
            continue
        if table.speeches == len(order):
            rule, reason = CLOSING, "It chairs the roundtable, which is closing."
        else:
            rule, reason = "speaker", f"It has the floor in round {number} of {table.rounds}."
        if topic.agent_id and not draw(topic.allowance_id):
            withhold(topic, agent_id, "allowance", report_exhausted(topic.allowance_id, table.conversation))
            break
        table.floor = deliver(topic, members[agent_id], rule, reason)
        table.save()
        return
    end_roundtable(table, Status.FINISHED)


def end_roundtable(table: Roundtable, status: Status) -> None:
    table.status, table.floor = status, None
    table.save()
    outcome = limits.cut(table.summary.text, 1000) if table.summary else "It has no summary."
    summary = f"The roundtable “{table.conversation.title}” {status}. {outcome}"
    record_event(Kind.ROUNDTABLE_ENDED, summary, about=table.conversation, conversation=table.conversation_id)
