from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from agents.models import Agent
from missioncontrol.rest.resources import UNPAGED, Resource, Shape
from missioncontrol.validation import parse
from missions.models import Thought
from missions.planning.cycles import ThinkRequest, think_now


class ThoughtSerializer(Shape):
    class Meta:
        model = Thought
        exclude = ["seen_event_id", "seen_tip"]


class Thoughts(Resource):
    queryset = Thought.objects.all()
    serializer_class = ThoughtSerializer
    filterset_fields = ["status", "agent", "project", "mission"]

    @extend_schema(
        parameters=UNPAGED,
        request=inline_serializer("ThinkAbout", {"project": serializers.IntegerField(required=False)}),
        responses=ThoughtSerializer(many=True),
        filters=False,
    )
    def think(self, request: Request, agent_id: int) -> Response:
        """Have an agent think now: about one project, or about each of its own."""
        agent = Agent.objects.get(pk=agent_id)
        thoughts = think_now(parse(ThinkRequest, dict(request.data, agent=agent.pk)), by=self.actor)
        return self.whole_list(ThoughtSerializer(thoughts, many=True).data)
