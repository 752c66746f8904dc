"""Several agents discuss a topic in rounds, and their chair sums up."""

from django.db import transaction
from pydantic import Field

from agents.access.permissions import Permission, require
from agents.finding import find_agents
from chat.conversations import Id, Ids, open_conversation
from chat.messages import NewMessage, headline, post_message
from chat.models import Conversation, Message, Roundtable
from missioncontrol import limits
from missioncontrol.actor import Actor
from missioncontrol.errors import Invalid
from missioncontrol.validation import Input, Text
from missions.tasks.factory import project_for, require_on_project

MOST_SPEAKERS = 12


class NewRoundtable(Input):
    topic: Text = Field("", max_length=limits.MESSAGE)
    members: Ids = Field(description="Ids of the agents, in speaking order.")
    chair: Id | None = Field(None, description="Who sums up. Default: the first member.")
    rounds: int = Field(2, ge=1, le=10)
    project: Id | None = None


@transaction.atomic
def start_roundtable(new: NewRoundtable, *, title: str = "", by: Actor) -> Conversation:
    """Without a topic it waits, and the operator's first message is the topic."""
    require(by, Permission.SEND_MESSAGE)
    speakers, topic = find_agents(new.members, "members"), new.topic.strip()
    if not 2 <= len(speakers) <= MOST_SPEAKERS:
        raise Invalid(members=f"A roundtable needs from 2 to {MOST_SPEAKERS} different agents.")
    if not topic and by.kind != "operator":
        raise Invalid(topic="Say what to discuss.")
    chair = find_agents([new.chair], "chair")[0] if new.chair else speakers[0]
    members = list(dict.fromkeys([*speakers, chair, *find_agents([by.agent_id] if by.agent_id else [], "members")]))
    project = project_for(new.project, by) if new.project else None
    if project and by.is_agent:
        for member in members:
            require_on_project(member.pk, project)
    title = title or (headline(topic) if topic else "Roundtable")
    conversation = open_conversation(Conversation(kind="roundtable", title=title, project=project), members, by=by)
    order = [speaker.pk for speaker in speakers]
    Roundtable.objects.create(conversation=conversation, speakers=order, chair=chair, rounds=new.rounds)
    if topic:
        post_message(conversation.pk, NewMessage(text=topic, intent=Message.Intent.REQUEST), by=by)
    return conversation
