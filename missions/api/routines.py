from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import F
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agents.policies import Locale
from agents.team import remove
from missioncontrol.rest.resources import Resource, Shape
from missions.models import Routine
from missions.planning.routines import RoutineFields, run_routine, save_routine
from missions.planning.schedule import next_due


class RoutineSerializer(Shape):
    next_run_at = serializers.DateTimeField(allow_null=True)

    class Meta:
        model = Routine
        exclude = ["due_after"]


class Routines(Resource):
    queryset = Routine.objects.all()
    serializer_class = RoutineSerializer
    filterset_fields = ["enabled", "operation"]
    computed = {"next_run_at": F("due_after")}

    @extend_schema(request=RoutineFields, responses={201: RoutineSerializer})
    def create(self, request: Request) -> Response:
        return self.answer(save_routine(None, dict(request.data), by=self.actor), 201)

    @extend_schema(request=RoutineFields)
    def partial_update(self, request: Request, pk: str) -> Response:
        return self.answer(save_routine(int(pk), dict(request.data), by=self.actor))

    def destroy(self, request: Request, pk: str) -> Response:
        remove(Routine.objects.get(pk=pk), by=self.actor)
        return Response(status=204)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def run(self, request: Request, pk: str) -> Response:
        """Run it now, which leaves its schedule as it is."""
        return self.answer(run_routine(int(pk), by=self.actor))

    def _named(self, row: dict[str, Any]) -> dict[str, Any]:
        row = super()._named(row)
        row["next_run_at"] = next_due(row["cron"], row["next_run_at"], self._zone) if row["enabled"] else None
        return row

    @cached_property
    def _zone(self) -> ZoneInfo:
        return Locale.current().zone
