"""Opening conversations, and who is in them."""

from collections.abc import Collection, Sequence
from typing import Annotated

from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field

from agents.access.permissions import Permission, require, require_operator
from agents.models import Agent, Project, Session
from chat.models import Conversation, Delivery, Membership
from chat.streaming.hints import announce_change
from missioncontrol import limits
from missioncontrol.actor import Actor
from missioncontrol.database import lock_until_commit
from missioncontrol.errors import Forbidden, Invalid, Refused
from missioncontrol.queue import enqueue_on_commit
from missions.models import Task
from missions.tasks.factory import require_on_project
from notifications.events import record_event
from notifications.kinds import Kind

MOST_MEMBERS = 50

Id = Annotated[int, Field(ge=1, lt=2**63)]
Ids = Annotated[list[Id], Field(max_length=MOST_MEMBERS)]


def lock_conversation(conversation_id: int) -> Conversation:
    """Taken before any other row of chat, so that a conversation's messages commit in the order of their ids."""
    return Conversation.objects.select_for_update(no_key=True).get(pk=conversation_id)


def record_change(conversation: Conversation, summary: str, by: Actor) -> None:
    record_event(Kind.CONVERSATION_CHANGED, summary, about=conversation, by=by, conversation=conversation.pk)
    announce_change(conversation.pk)


def conversations_visible_to(actor: Actor) -> QuerySet[Conversation]:
    everything = Conversation.objects.all()
    return everything.filter(memberships__agent=actor.agent_id) if actor.is_agent else everything


def require_member(conversation_id: int, by: Actor) -> None:
    if by.is_agent and not conversations_visible_to(by).filter(pk=conversation_id).exists():
        raise Forbidden(f"{by} is not a member of conversation {conversation_id}.")


def open_briefing(
    agent: Agent, project: Project | None = None, *, title: str = "", key: str = "", by: Actor
) -> Conversation:
    """With a `key`, such as `telegram`, there is only ever one."""
    require_operator(by, "opens a briefing")
    title = title or (f"{agent} on {project}" if project else f"Briefing with {agent}")
    return open_conversation(Conversation(kind="briefing", title=title, project=project, key=key), [agent], by=by)


def open_task_chat(task: Task, agent: Agent | None = None, *, by: Actor) -> Conversation:
    """The task's chat with `agent`, by default whoever worked on it or will."""
    require_operator(by, "opens a task chat")
    agent = agent or task.author or task.assignee or task.project.agents.order_by("pk").first()
    if agent is None:
        raise Invalid(agent=f"No agent has worked on task {task.pk} or is on its project. Name one to talk to.")
    key = f"task:{task.pk}:{agent.pk}"
    chat = Conversation(kind="task", title=task.title, project=task.project, task=task, key=key)
    return open_conversation(chat, [agent], by=by)


def open_channel(
    members: Sequence[Agent],
    project: Project | None = None,
    *,
    title: str = "",
    key: str = "",
    outside: Collection[int] = (),
    by: Actor,
) -> Conversation:
    """`outside` holds the ids of the members that fetch their deliveries themselves."""
    require(by, Permission.SEND_MESSAGE)
    title = title or ", ".join(member.name for member in members) or "Channel"
    channel = Conversation(kind="channel", title=title, project=project, key=key)
    return open_conversation(channel, members, outside=outside, by=by)


@transaction.atomic
def open_conversation(
    conversation: Conversation, members: Sequence[Agent], *, outside: Collection[int] = (), by: Actor
) -> Conversation:
    if conversation.key:
        lock_until_commit(f"conversation:{conversation.key}")
        if known := Conversation.objects.filter(key=conversation.key).first():
            return known
    conversation.title = conversation.title[: limits.TITLE]
    conversation.save()
    for agent in members:
        _seat(conversation, agent, outside=agent.pk in outside)
    summary = f"Opened the {conversation.get_kind_display().lower()} “{conversation.title}”."
    record_event(Kind.CONVERSATION_CHANGED, summary, about=conversation, by=by, conversation=conversation.pk)
    return conversation


@transaction.atomic
def add_member(conversation_id: int, agent: Agent, *, outside: bool = False, by: Actor) -> Membership:
    """Add an agent to a channel, or change whether it is outside. An agent can add only itself."""
    require(by, Permission.SEND_MESSAGE)
    channel = _lock_channel(conversation_id)
    if by.agent_id != agent.pk:
        require_operator(by, "adds members")
    elif not channel.memberships.filter(agent=agent).exists():
        if channel.key:
            raise Forbidden(f"Conversation {channel.pk} is private to its members.")
        if channel.project:
            require_on_project(agent.pk, channel.project)
    membership = _seat(channel, agent, outside=outside)
    if _queued_for(membership).update(outside=outside, gate="", why_waiting="") and not outside:
        enqueue_on_commit("chat.jobs.answer", membership.session_id)
    record_change(channel, f"{agent} joined “{channel.title}”.", by)
    return membership


@transaction.atomic
def remove_member(conversation_id: int, agent: Agent, *, by: Actor) -> None:
    """What is still queued for it is cancelled. Its session is kept, in case it returns."""
    if by.agent_id != agent.pk:
        require_operator(by, "removes members")
    channel = _lock_channel(conversation_id)
    membership = channel.memberships.get(agent=agent)
    _queued_for(membership).update(status=Delivery.Status.CANCELLED, gate="", why_waiting="")
    membership.delete()
    record_change(channel, f"{agent} left “{channel.title}”.", by)


def _lock_channel(conversation_id: int) -> Conversation:
    channel = lock_conversation(conversation_id)
    if channel.kind != Conversation.Kind.CHANNEL:
        raise Refused(f"Only a channel's members can change, and conversation {channel.pk} is not one.")
    return channel


def _seat(conversation: Conversation, agent: Agent, *, outside: bool) -> Membership:
    session, _ = Session.objects.get_or_create(agent=agent, subject=conversation.subject)
    seat = {"session": session, "outside": outside}
    return Membership.objects.update_or_create(conversation=conversation, agent=agent, defaults=seat)[0]


def _queued_for(membership: Membership) -> QuerySet[Delivery]:
    return Delivery.objects.filter(session=membership.session_id, status=Delivery.Status.QUEUED)
