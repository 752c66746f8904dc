"""Posting. A message, its routing decisions and its deliveries commit together."""

import hashlib
from typing import Annotated

from django.db import transaction
from django.utils.text import Truncator
from pydantic import Field, field_validator

from agents.access.permissions import Permission, require
from agents.finding import find_agents
from agents.models import Agent, Project, Run
from agents.money.allowances import allowance_id_of, open_allowance
from agents.redaction import Redactor
from agents.tools.tool import UNLISTED
from chat.conversations import Id, Ids, lock_conversation, open_channel, require_member
from chat.floor import awaits_topic, open_floor
from chat.models import Conversation, Message, Thread
from chat.routing import route
from chat.streaming.hints import announce_change
from missioncontrol import limits
from missioncontrol.actor import Actor
from missioncontrol.errors import Invalid, Refused
from missioncontrol.validation import AnyCase, Input, Storable
from missions.artifacts import find_artifacts
from missions.models import Task
from missions.tasks.decisions import guide_task

Intent = Message.Intent

ASKING = (Intent.REQUEST, Intent.HANDOFF)


class Post(Input):
    text: Annotated[str, Field(max_length=limits.MESSAGE), Storable]
    intent: Annotated[Intent, AnyCase] | None = None
    targets: Ids = Field([], description="Ids of the agents to deliver it to.")
    expects_reply: bool | None = Field(None, description="Default: true for a request or a handoff.")
    thread: Id | None = None
    reply_to: Id | None = Field(None, description="The id of the message that this answers.")
    artifacts: Ids = []
    key: Annotated[str, Field(max_length=200), Storable, UNLISTED] = ""  # Makes sending it again harmless.

    @field_validator("text")
    @classmethod
    def _not_blank(cls, text: str) -> str:
        if not text.strip():
            raise ValueError("Say something")
        return text


class NewMessage(Post):
    think: bool = False
    guide: bool = Field(True, description="In a task chat, whether this also reaches the task's runs.")


@transaction.atomic
def post_message(conversation_id: int, new: NewMessage, *, by: Actor) -> Message:
    require(by, Permission.SEND_MESSAGE)
    require_member(conversation_id, by)
    conversation = lock_conversation(conversation_id)
    if new.key and (known := conversation.messages.filter(key=new.key, agent=by.agent_id).first()):
        return known
    message = _compose(conversation, new, by)
    artifacts = find_artifacts(new.artifacts, by, field="artifacts")
    _join_thread(message, new.thread)
    if message.by_operator and new.guide and conversation.task and conversation.task.status != Task.Status.DONE:
        guide_task(conversation.task.pk, message.text, by=by)
    store_message(message)
    if artifacts:
        message.artifacts.set(artifacts)
    return message


def store_message(message: Message) -> None:
    """Save and route a message. Its conversation is locked."""
    message.save()
    Conversation.objects.filter(pk=message.conversation_id).update(active_at=message.created_at)
    if awaits_topic(message.conversation):
        open_floor(message)
    else:
        route(message)
    announce_change(message.conversation_id)


def _compose(conversation: Conversation, new: NewMessage, by: Actor) -> Message:
    targets = [agent.pk for agent in find_agents(new.targets, "targets")]
    answered = conversation.messages.filter(pk=new.reply_to).first() if new.reply_to else None
    if new.reply_to and answered is None:
        raise Invalid(reply_to=f"Conversation {conversation.pk} has no message {new.reply_to}.")
    if answered and answered.agent_id and not targets:
        targets = [answered.agent_id]
    intent = new.intent or _usual_intent(new, by)
    if intent == Intent.HANDOFF and len(targets) != 1:
        raise Invalid(targets="A handoff needs exactly one target.")
    text = Redactor.of_instance()(new.text)
    root = f"the message “{headline(text)}” in conversation {conversation.pk}"
    return Message(
        conversation=conversation,
        thread=answered.thread if answered else None,
        reply_to=answered,
        author=by.name,
        author_kind=by.kind,
        agent_id=by.agent_id,
        run_id=by.run_id,
        text=text,
        intent=intent,
        targets=targets,
        expects_reply=intent in ASKING if new.expects_reply is None else new.expects_reply,
        think=new.think,
        key=new.key,
        allowance_id=allowance_id_of(by) if by.is_agent else open_allowance(root).pk,
    )


def _usual_intent(new: NewMessage, by: Actor) -> Intent:
    if by.kind == "operator":
        return Intent.REQUEST
    if new.reply_to:
        return Intent.RESPONSE
    return Intent.REQUEST if new.targets else Intent.NOTE


def _join_thread(message: Message, thread_id: int | None) -> None:
    """Asking someone in a channel opens a thread. Asking someone else in that thread makes them its responder."""
    conversation = message.conversation
    if thread_id:
        message.thread = conversation.threads.filter(pk=thread_id).first()
        if message.thread is None:
            raise Invalid(thread=f"Conversation {conversation.pk} has no thread {thread_id}.")
    if message.thread and message.thread.closed:
        raise Refused(f"Thread {message.thread.pk} is closed.", gate="thread_closed")
    if message.intent not in ASKING or not message.targets or conversation.kind != Conversation.Kind.CHANNEL:
        return
    if message.thread is None:
        message.thread = Thread(conversation=conversation, title=headline(message.text), opener_id=message.agent_id)
    if len(message.targets) == 1 and message.targets[0] != message.agent_id:
        message.thread.expected_responder_id = message.targets[0]
    message.thread.save()


def headline(text: str) -> str:
    return Truncator(text.strip().splitlines()[0]).chars(120)


def conversation_for(post: Post, by: Actor) -> int:
    """Where an agent's message goes if it names no conversation: where it is, or to a channel with its targets."""
    if post.reply_to:
        return Message.objects.values_list("conversation", flat=True).get(pk=post.reply_to)
    if post.thread:
        return Thread.objects.values_list("conversation", flat=True).get(pk=post.thread)
    here = Conversation.objects.filter(turns__run=by.run_id).first() if by.run_id else None
    if here and here.memberships.filter(agent__in=post.targets).count() == len(set(post.targets)):
        return here.pk
    if not post.targets:
        raise Invalid(targets="Name the agents to send it to, or a conversation.")
    members = find_agents(sorted({*post.targets, *filter(None, [by.agent_id])}), "targets")
    project = _shared_project(members, by)
    digest = hashlib.sha256(repr([member.pk for member in members]).encode()).hexdigest()
    return open_channel(members, project, key=f"agents:{project.pk if project else 0}:{digest}", by=by).pk


def _shared_project(members: list[Agent], by: Actor) -> Project | None:
    """The run's project, unless it would show its files to an agent that is not on it."""
    project = Run.objects.get(pk=by.run_id).project if by.run_id else None
    ids = [member.pk for member in members]
    return project if project and project.agents.filter(pk__in=ids).count() == len(ids) else None
