from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from ceo.overview import read_overview
from missioncontrol.rest.resources import money


class OverviewSerializer(serializers.Serializer):
    tasks = serializers.DictField(child=serializers.IntegerField(), help_text="Open tasks, by status.")
    inbox = serializers.DictField(child=serializers.IntegerField(), help_text="What waits for the operator, by kind.")
    needs_you = serializers.IntegerField()
    done_in_24_hours = serializers.IntegerField()
    live_runs = serializers.IntegerField()
    running_missions = serializers.IntegerField()
    agents = serializers.IntegerField()
    projects = serializers.IntegerField()
    spend_today_usd = money()
    max_daily_usd = money(allow_null=True)
    tokens_today = serializers.IntegerField()
    stopped = serializers.BooleanField()


@extend_schema(responses=OverviewSerializer)
@api_view(["GET"])
def overview(request: Request) -> Response:
    """The dashboard's headline counts and today's spend."""
    return Response(vars(read_overview()))
