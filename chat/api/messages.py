from typing import Any

from django.db.models import F, QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from pydantic import BaseModel, Field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agents.api.control import PENDING, answer_operation
from agents.finding import find_agents
from chat.conversations import Id, conversations_visible_to
from chat.models import Delivery, Message, Thread
from chat.outcomes import accept_decision, create_task_from
from chat.reading import MESSAGE_FIELDS, describe_messages, explain_route
from chat.steering import override_route, retry_delivery
from chat.waiting import LONGEST_WAIT_SECONDS, acknowledge_delivery, wait_for_deliveries
from missioncontrol.rest.resources import Note, Resource, Shape
from missioncontrol.validation import Input, Title, parse

OBJECTS = list[dict[str, Any]]


class MessageSerializer(Shape):
    turn = serializers.IntegerField(allow_null=True)
    error = serializers.CharField(help_text="Why the turn that wrote it broke off.")
    actions = serializers.ListField(child=serializers.DictField())

    class Meta:
        model = Message
        fields = [*MESSAGE_FIELDS, "artifacts", "tasks", "turn", "error", "actions"]


class InConversation(filters.FilterSet):
    conversation = filters.NumberFilter()


class MessageFilter(InConversation):
    thread = filters.NumberFilter()
    task = filters.NumberFilter("tasks")
    after = filters.NumberFilter("pk", lookup_expr="gt")


class Rerouting(Note):
    agent: Id
    deliver: bool = True


class Acceptance(Input):
    title: Title | None = None


class Patience(BaseModel):
    wait: float = Field(0, ge=0, le=LONGEST_WAIT_SECONDS)


def page_of_messages(view: Resource, messages: QuerySet[Message]) -> Response:
    page: Any = view.paginate_queryset(messages.values("id"))
    return view.get_paginated_response(describe_messages([row["id"] for row in page]))


class InConversations(Resource):
    """Rows that an agent sees only in the conversations that it is a member of."""

    def get_queryset(self) -> QuerySet[Any]:
        rows = super().get_queryset()
        if getattr(self, "swagger_fake_view", False) or not self.actor.is_agent:
            return rows
        return rows.filter(conversation__in=conversations_visible_to(self.actor))


class Messages(InConversations):
    """What has been said, in all conversations."""

    queryset = Message.objects.all()
    serializer_class = MessageSerializer
    filterset_class = MessageFilter
    for_agents = ("list", "retrieve")

    def list(self, request: Request) -> Response:
        return page_of_messages(self, self.filter_queryset(self.get_queryset()))

    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(describe_messages([self.get_queryset().get(pk=pk).pk])[0])

    @extend_schema(responses=dict[str, OBJECTS | None], filters=False)
    @action(["GET"], detail=True)
    def routing(self, request: Request, pk: str) -> Response:
        """Each decision about the message, with its delivery, turns, runs and packets."""
        return self.whole_list(explain_route(Message.objects.get(pk=pk)))

    @extend_schema(request=Rerouting, responses=dict[str, OBJECTS | None])
    @action(["POST"], detail=True)
    def override(self, request: Request, pk: str) -> Response:
        """Deliver it to a member after all, or with `deliver: false` withdraw it. Answers with its routing."""
        route = parse(Rerouting, request.data)
        (agent,) = find_agents([route.agent], "agent")
        override_route(int(pk), agent, delivered=route.deliver, note=route.note, by=self.actor)
        return self.routing(request, pk)

    @extend_schema(
        request=dict[str, Any], responses={201: inline_serializer("Sourced", {"task": serializers.IntegerField()})}
    )
    @action(["POST"], detail=True)
    def task(self, request: Request, pk: str) -> Response:
        """Make a task with this message as its source. The body holds any of a task's fields."""
        return Response({"task": create_task_from(int(pk), dict(request.data), by=self.actor).pk}, 201)

    @extend_schema(
        request=Acceptance, responses={201: inline_serializer("Accepted", {"memory": serializers.IntegerField()})}
    )
    @action(["POST"], detail=True)
    def accept(self, request: Request, pk: str) -> Response:
        """Accept the message as a decision, which becomes a note in the vault."""
        title = parse(Acceptance, request.data).title or ""
        return Response({"memory": accept_decision(int(pk), title=title, by=self.actor).pk}, 201)


class ThreadSerializer(Shape):
    class Meta:
        model = Thread
        fields = "__all__"


class ThreadFilter(InConversation):
    closed = filters.BooleanFilter()


class Threads(InConversations):
    """A request to someone in a channel, and what followed."""

    queryset = Thread.objects.all()
    serializer_class = ThreadSerializer
    filterset_class = ThreadFilter
    for_agents = ("list", "retrieve", "close")

    @extend_schema(request=Note, responses={200: ThreadSerializer, 202: PENDING})
    @action(["POST"], detail=True)
    def close(self, request: Request, pk: str) -> Response:
        return answer_operation(self, "close_thread", {**dict(request.data), "thread": pk})


class DeliverySerializer(Shape):
    conversation = serializers.IntegerField()
    agent = serializers.IntegerField()

    class Meta:
        model = Delivery
        fields = "__all__"


class DeliveryFilter(filters.FilterSet):
    status = filters.ChoiceFilter(choices=Delivery.Status.choices)
    conversation = filters.NumberFilter("message__conversation")
    agent = filters.NumberFilter("session__agent")


class Deliveries(Resource):
    queryset = Delivery.objects.all()
    serializer_class = DeliverySerializer
    filterset_class = DeliveryFilter
    for_agents = ("pending", "acknowledge")
    computed = {"conversation": F("message__conversation"), "agent": F("session__agent")}

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def retry(self, request: Request, pk: str) -> Response:
        """Have a failed delivery answered again."""
        return self.answer(retry_delivery(int(pk), by=self.actor))

    @extend_schema(parameters=[OpenApiParameter("wait", float)], responses=dict[str, OBJECTS | None], filters=False)
    @action(["GET"], detail=False)
    def pending(self, request: Request) -> Response:
        """An outside agent's unacknowledged deliveries, oldest first. If it has none, wait up to `wait` seconds."""
        wait = parse(Patience, request.query_params.dict()).wait
        return self.whole_list(wait_for_deliveries(self.actor, wait), takes="wait")

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def acknowledge(self, request: Request, pk: str) -> Response:
        return self.answer(acknowledge_delivery(int(pk), by=self.actor))
