from typing import Annotated, Any

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import F, OuterRef, QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema, inline_serializer
from pydantic import Field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agents.access.operations import perform
from agents.api.control import PENDING, answer_pending
from agents.finding import find_agents
from chat import conversations
from chat.api.messages import MessageSerializer, page_of_messages
from chat.conversations import Id, Ids
from chat.messages import NewMessage, post_message
from chat.models import Conversation, Membership
from chat.reading import describe_messages, describe_panel, explain_route
from chat.roundtables import NewRoundtable, start_roundtable
from chat.steering import stop_conversation
from chat.waiting import wait_for_replies
from missioncontrol.actor import Actor
from missioncontrol.errors import Invalid
from missioncontrol.rest.resources import Resource, Shape
from missioncontrol.validation import AnyCase, Input, Text, Title, parse
from missions.models import Task
from missions.tasks.factory import project_for

Kind = Conversation.Kind

FIELDS_OF = {
    Kind.BRIEFING: {"agent", "project", "title"},
    Kind.TASK: {"task", "agent", "project"},
    Kind.CHANNEL: {"members", "outside", "project", "title"},
    Kind.ROUNDTABLE: {"members", "topic", "chair", "rounds", "project", "title"},
}


class NewConversation(Input):
    """`agent` for a briefing, `task` for a task chat, `kind` and `members` for a channel or a roundtable."""

    kind: Annotated[Kind, AnyCase] | None = None
    title: Title | None = None
    agent: Id | None = None
    project: Id | None = None
    task: Id | None = None
    members: Ids = []
    outside: Ids = Field([], description="Members that fetch their deliveries themselves, and are never run.")
    topic: Text = ""
    chair: Id | None = None
    rounds: int | None = None


class Posting(NewMessage):
    wait: bool = Field(False, description="Answer only once the message has been answered, with `reply`.")


class Leaver(Input):
    agent: Id


class NewMember(Leaver):
    outside: bool = False


class ConversationSerializer(Shape):
    members = serializers.ListField(child=serializers.IntegerField())
    roundtable_status = serializers.CharField(allow_null=True)
    summary = serializers.CharField(allow_null=True, help_text="A finished roundtable's.")

    class Meta:
        model = Conversation
        exclude = ["key"]


class ConversationFilter(filters.FilterSet):
    kind = filters.ChoiceFilter(choices=Kind.choices)
    project = filters.NumberFilter()
    task = filters.NumberFilter()
    agent = filters.NumberFilter("memberships__agent")


class PostedSerializer(MessageSerializer):
    routing = serializers.ListField(child=serializers.DictField())
    reply = MessageSerializer(required=False, allow_null=True, help_text="The last of `replies`.")
    replies = MessageSerializer(required=False, many=True)

    class Meta(MessageSerializer.Meta):
        fields = [*MessageSerializer.Meta.fields, "routing", "reply", "replies"]


class Conversations(Resource):
    queryset = Conversation.objects.all()
    serializer_class = ConversationSerializer
    filterset_class = ConversationFilter
    for_agents = ("list", "retrieve", "messages", "post_message")
    computed = {
        "members": ArraySubquery(Membership.objects.filter(conversation=OuterRef("pk")).order_by("pk").values("agent")),
        "roundtable_status": F("roundtable__status"),
        "summary": F("roundtable__summary__text"),
    }

    def get_queryset(self) -> QuerySet[Conversation]:
        if getattr(self, "swagger_fake_view", False):
            return Conversation.objects.none()
        return conversations.conversations_visible_to(self.actor)

    @extend_schema(request=NewConversation, responses={201: ConversationSerializer})
    def create(self, request: Request) -> Response:
        return self.answer(_open(parse(NewConversation, request.data), self.actor), 201)

    @extend_schema(responses=MessageSerializer(many=True), filters=False)
    @action(["GET"], detail=True)
    def messages(self, request: Request, pk: str) -> Response:
        conversations.require_member(int(pk), self.actor)
        return page_of_messages(self, Conversation.objects.get(pk=pk).messages.all())

    @extend_schema(request=Posting, responses={201: PostedSerializer, 202: PENDING})
    @messages.mapping.post
    def post_message(self, request: Request, pk: str) -> Response:
        """With `wait`, `reply` is null if nobody was asked, or if no answer came within ten minutes."""
        posting = parse(Posting, request.data)
        fields = posting.model_dump(mode="json", exclude={"wait"}, exclude_unset=True)
        if self.actor.is_agent:
            done = perform("send_message", {**fields, "conversation": int(pk)}, by=self.actor)
            if pending := answer_pending(done):
                return pending
            message: Any = done.row
        else:
            message = post_message(int(pk), posting, by=self.actor)
        answers = {}
        if posting.wait:
            replies = wait_for_replies(int(pk), message.pk) or []
            answers = {"reply": replies[-1] if replies else None, "replies": replies}
        return Response({**describe_messages([message.pk])[0], "routing": explain_route(message), **answers}, 201)

    @extend_schema(request=None, responses=inline_serializer("Halted", {"deliveries": serializers.IntegerField()}))
    @action(["POST"], detail=True)
    def stop(self, request: Request, pk: str) -> Response:
        """Stop the replies under way and cancel those that are queued."""
        return Response({"deliveries": stop_conversation(int(pk), by=self.actor)})

    @extend_schema(responses=dict[str, Any])
    @action(["GET"], detail=True)
    def panel(self, request: Request, pk: str) -> Response:
        """Participants, threads, unanswered deliveries, tasks, artifacts, pending admin requests and open cases."""
        return Response(describe_panel(Conversation.objects.get(pk=pk)))

    @extend_schema(request=NewMember)
    @action(["POST"], detail=True)
    def join(self, request: Request, pk: str) -> Response:
        new = parse(NewMember, request.data)
        (agent,) = find_agents([new.agent], "agent")
        return self.answer(conversations.add_member(int(pk), agent, outside=new.outside, by=self.actor).conversation)

    @extend_schema(request=Leaver)
    @action(["POST"], detail=True)
    def leave(self, request: Request, pk: str) -> Response:
        (agent,) = find_agents([parse(Leaver, request.data).agent], "agent")
        conversations.remove_member(int(pk), agent, by=self.actor)
        return self.retrieve(request, pk)


def _open(new: NewConversation, by: Actor) -> Conversation:
    kind = new.kind or (Kind.TASK if new.task else Kind.CHANNEL if new.members else Kind.BRIEFING)
    given = new.model_dump(exclude={"kind"}, exclude_defaults=True)
    if stray := given.keys() - FIELDS_OF[kind]:
        raise Invalid(**dict.fromkeys(stray, f"A {kind.label.lower()} has no such field."))
    agent = find_agents([new.agent], "agent")[0] if new.agent else None
    project, title = project_for(new.project, by) if new.project else None, given.pop("title", "")
    if kind == Kind.ROUNDTABLE:
        return start_roundtable(parse(NewRoundtable, given), title=title, by=by)
    if kind == Kind.CHANNEL:
        members = find_agents([*new.members, *new.outside], "members")
        return conversations.open_channel(members, project, title=title, outside=new.outside, by=by)
    if kind == Kind.TASK:
        if (task := Task.objects.filter(pk=new.task or 0).first()) is None:
            raise Invalid(task=f"There is no task {new.task}." if new.task else "Give the id of a task.")
        if project and project != task.project:
            raise Invalid(project=f"Task {task.pk} belongs to another project.")
        return conversations.open_task_chat(task, agent, by=by)
    if agent is None:
        raise Invalid(agent="Give an agent for a briefing, a task for a task chat, or members for a channel.")
    return conversations.open_briefing(agent, project, title=title, by=by)
