from typing import Annotated

from django.db.models import F, TextField, Value
from django.db.models.functions import Coalesce
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from ceo.briefings import write_briefing
from ceo.models import Briefing
from missioncontrol.rest.resources import Resource, Shape
from missioncontrol.validation import AnyCase, Input, parse


class NewBriefing(Input):
    kind: Annotated[Briefing.Kind, AnyCase]


class BriefingSerializer(Shape):
    voiced = serializers.CharField(read_only=True, help_text="The same in the CEO's voice, once there is one.")

    class Meta:
        model = Briefing
        fields = ["id", "kind", "text", "voiced", "created_at"]


class Briefings(Resource):
    queryset = Briefing.objects.all()
    serializer_class = BriefingSerializer
    filterset_fields = ["kind"]
    computed = {"voiced": Coalesce(F("rewrite__text"), Value(""), output_field=TextField())}

    @extend_schema(request=NewBriefing, responses={201: BriefingSerializer})
    def create(self, request: Request) -> Response:
        """Write one now."""
        return self.answer(write_briefing(parse(NewBriefing, request.data).kind), 201)
