from typing import Any

import django_filters
from django.db.models import F, Q, QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.decorators import action, api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents.memory.notes import MEMORIES, MemoryFields, add_memory, edit_memory, forget_memory
from agents.memory.recall import recall
from agents.memory.vault import THE_VAULT, MemorySettings
from agents.models import Agent, BrokenNote, Memory, Project
from missioncontrol.rest.resources import Resource, Shape
from missioncontrol.validation import Input, Text, parse

UNATTACHED = (Q(agent=None) & ~Q(agent_name="")) | (Q(project=None) & ~Q(project_name=""))


class MemorySerializer(Shape):
    text = serializers.CharField()

    class Meta:
        model = Memory
        fields = [
            *("id", "kind", "title", "text", "agent", "agent_name", "project", "project_name"),
            *("author", "path", "pending", "created_at"),
        ]


class MemoryFilter(django_filters.FilterSet):
    q = django_filters.CharFilter(method="containing", help_text="Text in the title or the body.")
    unattached = django_filters.BooleanFilter(method="detached", help_text="It names an unknown agent or project.")

    class Meta:
        model = Memory
        fields = ["kind", "agent", "project"]

    def containing(self, rows: QuerySet[Memory], name: str, text: str) -> QuerySet[Memory]:
        return rows.filter(Q(title__icontains=text) | Q(body__icontains=text))

    def detached(self, rows: QuerySet[Memory], name: str, wanted: bool) -> QuerySet[Memory]:
        return rows.filter(UNATTACHED if wanted else ~UNATTACHED)


class Occasion(Input):
    agent: int
    project: int | None = None
    topic: Text = ""


class Memories(Resource):
    queryset = MEMORIES
    serializer_class = MemorySerializer
    filterset_class = MemoryFilter
    computed = {"text": F("body")}

    @extend_schema(request=MemoryFields)
    def create(self, request: Request) -> Response:
        """If the same readers already have a note that says this, that one is the answer."""
        return self.answer(add_memory(parse(MemoryFields, request.data), by=self.actor), 201)

    @extend_schema(request=MemoryFields)
    def partial_update(self, request: Request, pk: str) -> Response:
        return self.answer(edit_memory(int(pk), parse(MemoryFields, request.data), by=self.actor))

    def destroy(self, request: Request, pk: str) -> Response:
        """Its file moves to the vault's `.trash`."""
        forget_memory(int(pk), by=self.actor)
        return Response(status=204)

    @extend_schema(
        parameters=[
            OpenApiParameter("agent", int, required=True),
            OpenApiParameter("project", int),
            OpenApiParameter("topic"),
        ],
        responses=inline_serializer("Recalled", {"lines": serializers.ListField(child=serializers.CharField())}),
    )
    @action(["GET"], detail=False)
    def recall(self, request: Request) -> Response:
        """What a prompt of this agent would hold."""
        asked = parse(Occasion, request.query_params.dict())
        project = None if asked.project is None else Project.objects.get(pk=asked.project)
        return Response({"lines": recall(Agent.objects.get(pk=asked.agent), project, asked.topic)})


@extend_schema(responses=dict[str, Any])
@api_view(["GET"])
def vault(request: Request) -> Response:
    """The vault's `folder` and any `problem` with it; counts of `notes`, `pending` and `unattached`; `broken` files."""
    return Response(
        {
            "folder": str(MemorySettings.current().root),
            "problem": THE_VAULT.values_list("problem", flat=True).first() or "",
            "notes": MEMORIES.count(),
            "pending": Memory.objects.filter(pending=True).count(),
            "unattached": MEMORIES.filter(UNATTACHED).count(),
            "broken": list(BrokenNote.objects.order_by("path").values("path", "problem")),
        }
    )
