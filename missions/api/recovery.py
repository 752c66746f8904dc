"""The decisions on recovery cases that concern tasks, and `why`."""

from dataclasses import asdict

from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents.api.runs import RecoveryCases
from missioncontrol.rest.resources import Note
from missioncontrol.validation import Text, parse
from missions import recovery
from missions.story import find_story


class Reassignment(Note):
    agent: int


class RemainsTarget(Note):
    task: int


class KeptFiles(Note):
    paths: list[Text] = Field(max_length=100_000)


class CaseDecisions(RecoveryCases):
    @extend_schema(request=Reassignment)
    def reassign(self, request: Request, pk: int) -> Response:
        """Give the task and its work so far to another agent."""
        asked = parse(Reassignment, request.data)
        return self.answer(recovery.reassign_case(pk, asked.agent, note=asked.note, by=self.actor))

    @extend_schema(request=RemainsTarget)
    def attach(self, request: Request, pk: int) -> Response:
        """Add the case's files and partial output to another task of the project."""
        asked = parse(RemainsTarget, request.data)
        return self.answer(recovery.attach_remains(pk, asked.task, note=asked.note, by=self.actor))

    @extend_schema(request=KeptFiles)
    def keep(self, request: Request, pk: int) -> Response:
        """Keep these of the case's files, discard its others, and go on with the task."""
        asked = parse(KeptFiles, request.data)
        return self.answer(recovery.keep_files(pk, asked.paths, note=asked.note, by=self.actor))


@extend_schema(parameters=[OpenApiParameter("about", str, required=True)], responses=dict)
@api_view(["GET"])
def why(request: Request) -> Response:
    """The story of `task:12`, `mission:3`, `run:40` or a landed commit."""
    return Response(asdict(find_story(request.query_params.get("about", ""))))


urlpatterns = [
    path("why", why),
    *(
        path(f"recovery-cases/<int:pk>/{verb}", CaseDecisions.as_view({"post": verb}))
        for verb in ("reassign", "attach", "keep")
    ),
]
