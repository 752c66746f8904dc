from typing import Any

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agents.access.permissions import levels_of
from agents.access.tokens import create_token
from agents.api.editable import Editable
from agents.api.health import PartSerializer
from agents.diagnosis import check_provider
from agents.models import Agent, ApiToken, Provider
from agents.programs import AGENT_PROGRAMS
from agents.team import remove, save_agent, save_provider
from missioncontrol.rest.resources import UNPAGED, Resource, Shape
from missioncontrol.validation import Input, Text, parse


class ProviderSerializer(Shape):
    class Meta:
        model = Provider
        fields = ["id", "name", "kind", "base_url", "api_key", "prices", "paused_until", "created_at"]
        extra_kwargs = {"api_key": {"write_only": True}}


class Providers(Editable):
    queryset = Provider.objects.all()
    serializer_class = ProviderSerializer

    def save(self, row: Provider, related: dict[str, Any]) -> None:
        save_provider(row, by=self.actor)

    @extend_schema(request=None, responses=PartSerializer)
    @action(["POST"], detail=True)
    def test(self, request: Request, pk: str) -> Response:
        """Try the address and the key, with a call that costs nothing."""
        return Response(vars(check_provider(Provider.objects.get(pk=pk))))


class NewToken(Input):
    name: Text = ""


ISSUED = inline_serializer("IssuedToken", {"id": serializers.IntegerField(), "token": serializers.CharField()})


def _issue_token(view: Resource, agent: Agent | None) -> Response:
    token, text = create_token(parse(NewToken, view.request.data).name, agent, by=view.actor)
    return Response({"id": token.pk, "token": text}, 201)


class AgentSerializer(Shape):
    class Meta:
        model = Agent
        exclude = ["allowance"]
        extra_kwargs = {"credential": {"write_only": True}}


class Agents(Editable):
    queryset = Agent.objects.all()
    serializer_class = AgentSerializer
    filterset_fields = ["name", "role", "projects"]
    computed = {
        "projects": ArraySubquery(Agent.projects.through.objects.filter(agent=OuterRef("pk")).values("project"))
    }

    def save(self, row: Agent, related: dict[str, Any]) -> None:
        save_agent(row, projects=related.get("projects"), by=self.actor)

    @extend_schema(request=NewToken, responses={201: ISSUED})
    @action(["POST"], detail=True)
    def tokens(self, request: Request, pk: str) -> Response:
        """Make a lasting token that acts as this agent. It is shown only once."""
        return _issue_token(self, Agent.objects.get(pk=pk))

    @extend_schema(responses=dict[str, str])
    @action(["GET"], detail=True)
    def permissions(self, request: Request, pk: str) -> Response:
        """Each permission as allowed, requestable or denied, after its role and its overrides."""
        return Response(levels_of(Agent.objects.get(pk=pk)))


class AgentProgramSerializer(serializers.Serializer):
    name = serializers.CharField()
    runtime = serializers.CharField()
    command = serializers.CharField()
    path = serializers.CharField(allow_null=True)
    install = serializers.CharField()
    credential = serializers.CharField()


class AgentPrograms(Resource):
    """The agent programs that Mission Control knows. `path` is null for one that this machine lacks."""

    serializer_class = AgentProgramSerializer
    filter_backends = ()

    @extend_schema(parameters=UNPAGED)
    def list(self, request: Request) -> Response:
        return self.whole_list(AgentProgramSerializer(AGENT_PROGRAMS, many=True).data)


class TokenSerializer(Shape):
    class Meta:
        model = ApiToken
        fields = ["id", "name", "agent", "created_at"]


class Tokens(Resource):
    queryset = ApiToken.objects.all()
    serializer_class = TokenSerializer

    @extend_schema(request=NewToken, responses={201: ISSUED})
    def create(self, request: Request) -> Response:
        """Make a lasting operator token. It is shown only once."""
        return _issue_token(self, None)

    def destroy(self, request: Request, pk: str) -> Response:
        remove(ApiToken.objects.get(pk=pk), by=self.actor)
        return Response(status=204)
