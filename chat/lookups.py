"""The operations with which an outside agent finds channels, reads them and fetches its deliveries."""

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef, Q
from pydantic import Field

from agents.access.operations import Done, operation
from agents.models import Project
from chat import waiting
from chat.conversations import Id, conversations_visible_to, require_member
from chat.models import Conversation, Membership, Message
from chat.reading import Json, describe_messages
from missioncontrol import limits
from missioncontrol.actor import Actor
from missioncontrol.validation import Input

PAGE = 30
LONGEST_TEXT = limits.TOOL_OUTPUT // 3  # JSON's escapes can double it.


class Reading(Input):
    conversation: Id
    before: Id | None = Field(None, description="A message's id, to page back from.")


class Waiting(Input):
    seconds: float = Field(25, ge=0, le=waiting.LONGEST_WAIT_SECONDS)


class AboutDelivery(Input):
    delivery: Id


@operation("list_channels", permission=None)
def list_channels(arguments: Input, by: Actor) -> Done:
    """List the channels that you are in or may join, the most recently active first."""
    open_to = Q(key="") & (Q(project=None) | Q(project__in=Project.objects.filter(agents=by.agent_id)))
    channels = Conversation.objects.filter(open_to | Q(pk__in=conversations_visible_to(by)), kind="channel")
    members = ArraySubquery(Membership.objects.filter(conversation=OuterRef("pk")).values("agent"))
    return Done.showing(list(channels.order_by("-active_at").values("id", "title", "project", members=members)[:100]))


@operation("read_messages", permission=None)
def read_messages(arguments: Reading, by: Actor) -> Done:
    """Read the latest messages of a conversation that you are in, newest first."""
    require_member(arguments.conversation, by)
    messages = Message.objects.filter(conversation=arguments.conversation).order_by("-pk")
    if arguments.before:
        messages = messages.filter(pk__lt=arguments.before)
    return _as_many_as_fit([*map(_shortened, describe_messages(list(messages.values_list("pk", flat=True)[:PAGE])))])


@operation("wait_for_deliveries", permission=None)
def wait_for_deliveries(arguments: Waiting, by: Actor) -> Done:
    """Wait for messages to you in the channels that you have joined. Each comes again until it is acknowledged."""
    deliveries = waiting.wait_for_deliveries(by, arguments.seconds)
    return _as_many_as_fit([delivery | {"message": _shortened(delivery["message"])} for delivery in deliveries])


@operation("acknowledge_delivery", permission=None)
def acknowledge_delivery(arguments: AboutDelivery, by: Actor) -> Done:
    """Say that you have dealt with a delivery."""
    delivery = waiting.acknowledge_delivery(arguments.delivery, by=by)
    return Done(f"Acknowledged delivery {delivery.pk}.", delivery)


def _shortened(message: Json) -> Json:
    return message | {"text": limits.cut(message["text"], LONGEST_TEXT)}


def _as_many_as_fit(rows: list[Json]) -> Done:
    """A tool's output is cut at a limit, which would break the JSON."""
    while len((done := Done.showing(rows)).text) > limits.TOOL_OUTPUT and len(rows) > 1:
        rows = rows[:-1]
    return done
