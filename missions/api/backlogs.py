from drf_spectacular.utils import extend_schema
from pydantic import BaseModel
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from missioncontrol.rest.resources import actor_of
from missioncontrol.validation import parse
from missions.tasks.backlog import Backlog, Entry, import_backlog


class Imported(BaseModel):
    items: list[Entry]


@extend_schema(request=Backlog, responses=Imported)
@api_view(["POST"])
def import_tasks(request: Request) -> Response:
    """Preview or import a Markdown list, or the output of `gh issue list --json`."""
    entries = import_backlog(parse(Backlog, request.data), by=actor_of(request))
    return Response(Imported(items=entries).model_dump())
