from datetime import timedelta

from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents.access.permissions import require_operator
from missioncontrol.rest.resources import actor_of
from missioncontrol.validation import Input, parse
from missions.scorecards import DEFAULT_DAYS, Scorecard, scorecards


class Period(Input):
    days: int = Field(DEFAULT_DAYS, ge=1, le=36_500)
    project: int | None = Field(None, ge=1, lt=2**63)


class Scorecards(BaseModel):
    results: list[Scorecard]
    next: str | None = None


@extend_schema(parameters=[OpenApiParameter("days", int), OpenApiParameter("project", int)], responses=Scorecards)
@api_view(["GET"])
def list_scorecards(request: Request) -> Response:
    """For each agent and model, how the code tasks that ended in the last `days` (30 by default) went."""
    require_operator(actor_of(request), "reads scorecards")
    asked = parse(Period, request.query_params.dict())
    cards = scorecards(timezone.now() - timedelta(days=asked.days), asked.project)
    return Response(Scorecards(results=cards).model_dump())
