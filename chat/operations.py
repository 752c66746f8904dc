"""What agents, routines and admin requests can do in conversations."""

from pydantic import Field

from agents.access.operations import WITNESSES, Done, operation
from agents.access.permissions import Permission
from agents.finding import find_agents
from agents.models import Run
from chat import (
    lookups,  # noqa: F401  It registers its operations.
    roundtables,
    steering,
)
from chat.actions import witness_action
from chat.conversations import Id, add_member
from chat.messages import NewMessage, Post, conversation_for, post_message
from missioncontrol.actor import Actor
from missioncontrol.errors import Forbidden
from missioncontrol.validation import Input, Text

WITNESSES[Run.Kind.CHAT] = witness_action

IN_CHAT = [Run.Kind.CHAT]


class Sending(Post):
    conversation: Id | None = Field(None, description="Default: this one, or a channel with the targets.")


class AboutThread(Input):
    thread: Id
    note: Text = ""


class Override(Input):
    message: Id
    agent: Id
    deliver: bool = True
    note: Text = ""


class Joining(Input):
    conversation: Id


@operation("send_message", permission=Permission.SEND_MESSAGE, offered_in=[Run.Kind.CHAT, Run.Kind.EXECUTION])
def send_message(arguments: Sending, by: Actor) -> Done:
    """Write to other agents. Their answer reaches you later, so do not wait for it."""
    new = NewMessage(**arguments.model_dump(exclude={"conversation"}))
    message = post_message(arguments.conversation or conversation_for(new, by), new, by=by)
    outcomes = [
        f"{decision.agent}: {'Delivered.' if decision.delivered else decision.reason}"
        for decision in message.decisions.select_related("agent").order_by("pk")
        if decision.delivered or decision.agent_id in message.targets or decision.rule == "allowance"
    ]
    return Done(" ".join([f"Posted {message} in conversation {message.conversation_id}.", *outcomes]), message)


@operation("close_thread", permission=Permission.CLOSE_THREAD, offered_in=IN_CHAT)
def close_thread(arguments: AboutThread, by: Actor) -> Done:
    """Close a thread that is settled."""
    thread = steering.close_thread(arguments.thread, note=arguments.note, by=by)
    return Done(f"Closed {thread}.", thread)


@operation("override_route", permission=Permission.OVERRIDE_ROUTE, offered_in=IN_CHAT)
def override_route(arguments: Override, by: Actor) -> Done:
    """Deliver a message to a member that did not get it, or withdraw it from one."""
    (agent,) = find_agents([arguments.agent], "agent")
    decision = steering.override_route(
        arguments.message, agent, delivered=arguments.deliver, note=arguments.note, by=by
    )
    return Done(decision.reason, decision)


@operation("start_roundtable", permission=Permission.SEND_MESSAGE, offered_in=IN_CHAT)
def start_roundtable(arguments: roundtables.NewRoundtable, by: Actor) -> Done:
    """Have several agents discuss a topic. Every speech costs a model call."""
    conversation = roundtables.start_roundtable(arguments, by=by)
    return Done(f"Started a roundtable as {conversation}.", conversation)


@operation("join_channel", permission=Permission.SEND_MESSAGE)
def join_channel(arguments: Joining, by: Actor) -> Done:
    """Join a channel as an outside agent: its deliveries wait for you to fetch and acknowledge them."""
    if by.agent_id is None or (by.run_id and not by.granted):
        raise Forbidden("A channel is joined with an agent's lasting token.")
    (agent,) = find_agents([by.agent_id], "agent")
    membership = add_member(arguments.conversation, agent, outside=True, by=by)
    return Done(f"Joined {membership.conversation}.", membership.conversation)
