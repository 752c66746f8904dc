from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from missioncontrol.health import Part, parts


class PartSerializer(serializers.Serializer):
    name = serializers.CharField()
    ok = serializers.BooleanField()
    detail = serializers.CharField(help_text="What was found, and how to fix it if it is not ok.")


class StatusSerializer(serializers.Serializer):
    ok = serializers.BooleanField()
    health = PartSerializer(many=True)


@extend_schema(responses=StatusSerializer)
@api_view(["GET"])
def status(request: Request) -> Response:
    """The state of the database, Redis, the worker and the scheduler."""
    return answer_health(parts())


def answer_health(health: list[Part]) -> Response:
    return Response({"ok": all(part.ok for part in health), "health": [vars(part) for part in health]})
