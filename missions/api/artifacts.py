from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import F, OuterRef, QuerySet
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agents.api.control import PENDING, answer_operation
from missioncontrol.rest.resources import Resource, Shape
from missions.artifacts import BINDINGS, Attachment, artifacts_visible_to
from missions.models import Artifact


class ArtifactSerializer(Shape):
    sha256 = serializers.CharField()
    size = serializers.IntegerField()
    is_text = serializers.BooleanField()

    class Meta:
        model = Artifact
        exclude = ["content"]


class ArtifactFilter(filters.FilterSet):
    type = filters.ChoiceFilter(choices=Artifact.Type.choices)
    project = filters.NumberFilter()
    task = filters.NumberFilter("evidence_for")


class Artifacts(Resource):
    queryset = Artifact.objects.all()
    serializer_class = ArtifactSerializer
    filterset_class = ArtifactFilter
    for_agents = ("list", "retrieve", "create", "content")
    computed = {
        "sha256": F("content"),
        "size": F("content__size"),
        "is_text": F("content__is_text"),
        "evidence_for": ArraySubquery(BINDINGS.filter(artifact=OuterRef("pk")).values("task")),
    }

    def get_queryset(self) -> QuerySet[Artifact]:
        unknown = getattr(self, "swagger_fake_view", False)
        return Artifact.objects.none() if unknown else artifacts_visible_to(self.actor)

    @extend_schema(request=Attachment, responses={201: ArtifactSerializer, 202: PENDING})
    def create(self, request: Request) -> Response:
        return answer_operation(self, "attach_artifact", request.data, 201)

    @extend_schema(responses={(200, "*/*"): bytes})
    @action(["GET"], detail=True)
    def content(self, request: Request, pk: str) -> HttpResponse:
        """Always a download of plain text or bytes, so that a browser never runs what an agent wrote."""
        return offer_download(self.get_queryset().select_related("content").get(pk=pk))


def offer_download(artifact: Artifact) -> HttpResponse:
    return HttpResponse(
        artifact.content.data,
        content_type="text/plain; charset=utf-8" if artifact.content.is_text else "application/octet-stream",
        headers={"Content-Disposition": content_disposition_header(True, artifact.title)},
    )
