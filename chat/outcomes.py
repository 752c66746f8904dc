"""What the operator can make of any message: a task, or a decision in the vault."""

from typing import Any

from django.db import transaction

from agents.access.operations import perform
from agents.access.permissions import require_operator
from agents.models import Memory
from chat.conversations import lock_conversation
from chat.messages import headline
from chat.models import Message
from chat.streaming.hints import announce_change
from missioncontrol.actor import Actor
from missioncontrol.errors import Refused
from missioncontrol.validation import parse
from missions.models import Task
from missions.tasks.factory import NewTask, create_task


@transaction.atomic
def create_task_from(message_id: int, fields: dict[str, Any], *, by: Actor) -> Task:
    """`fields` are a task's. Those left out come from the message, whose artifacts become the task's evidence."""
    require_operator(by, "turns a message into a task")
    message = _lock_message(message_id)
    defaults = {
        "title": headline(message.text),
        "description": message.text,
        "project": message.conversation.project_id,
    }
    task = create_task(parse(NewTask, defaults | fields), by=by)
    task.evidence.add(*message.artifacts.all())
    message.tasks.add(task)
    return task


@transaction.atomic
def accept_decision(message_id: int, *, title: str = "", by: Actor) -> Memory:
    require_operator(by, "accepts a message as a decision")
    message = _lock_message(message_id)
    if message.accepted:
        raise Refused(f"Message {message.pk} is already accepted as a decision.")
    text = f"{message.text}\n\nSaid by {message.author} in “{message.conversation.title}” ({message})."
    decision = {"title": title or headline(message.text), "text": text, "project": message.conversation.project_id}
    memory = perform("record_decision", decision, by=by).row
    assert isinstance(memory, Memory)
    message.accepted = True
    message.save(update_fields=["accepted"])
    return memory


def _lock_message(message_id: int) -> Message:
    announce_change(lock_conversation(Message.objects.get(pk=message_id).conversation_id).pk)
    message = Message.objects.get(pk=message_id)
    if not message.text:
        raise Refused(f"Message {message.pk} has no text.")
    return message
