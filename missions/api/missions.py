from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import F, OuterRef, Q, QuerySet
from django.db.models.functions import JSONObject
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agents.api.control import PENDING, answer_operation
from missioncontrol.rest.resources import Note, Resource, Shape, money
from missioncontrol.validation import parse
from missions.models import Mission, Step, Task
from missions.planning.decisions import MissionChanges, edit_mission
from missions.planning.factory import NewMission
from missions.planning.reading import WHY_WAITING, missions_visible_to

STEP_COLUMNS = ("number", "title", "description", "details", "depends_on", "task")


class StepSerializer(Shape):
    status = serializers.CharField(allow_null=True, help_text="Its task's.")

    class Meta:
        model = Step
        fields = [*STEP_COLUMNS, "status"]


class MissionSerializer(Shape):
    cost_usd = money()
    max_usd = money(allow_null=True)
    steps = StepSerializer(many=True)
    reverts = serializers.ListField(child=serializers.IntegerField(), help_text="The tasks that undo its steps.")

    class Meta:
        model = Mission
        exclude = ["title_key", "budget"]


class MissionFilter(filters.FilterSet):
    status = filters.ChoiceFilter(choices=Mission.Status.choices)
    open = filters.BooleanFilter("finished_at", lookup_expr="isnull")
    project = filters.NumberFilter()
    proposer = filters.NumberFilter()
    q = filters.CharFilter(method="search")

    def search(self, missions: QuerySet[Mission], _: str, text: str) -> QuerySet[Mission]:
        return missions.filter(Q(title__icontains=text) | Q(description__icontains=text))


decision = extend_schema(request=Note, responses={200: MissionSerializer, 202: PENDING})


class Missions(Resource):
    queryset = Mission.objects.all()
    serializer_class = MissionSerializer
    filterset_class = MissionFilter
    for_agents = ("list", "retrieve", "create", "approve", "reject", "cancel", "retry")
    computed = {
        "cost_usd": F("budget__usd_spent"),
        "max_usd": F("budget__usd_limit"),
        "why_waiting": WHY_WAITING,
        "reverts": ArraySubquery(Task.objects.filter(reverts__mission=OuterRef("pk")).order_by("pk").values("pk")),
        "steps": ArraySubquery(
            Step.objects.filter(mission=OuterRef("pk"))
            .order_by("number")
            .values(step=JSONObject(**{name: name for name in STEP_COLUMNS}, status="task__status"))
        ),
    }

    def get_queryset(self) -> QuerySet[Mission]:
        return Mission.objects.none() if getattr(self, "swagger_fake_view", False) else missions_visible_to(self.actor)

    @extend_schema(request=NewMission, responses={201: MissionSerializer, 202: PENDING})
    def create(self, request: Request) -> Response:
        return answer_operation(self, "propose_mission", request.data, 201)

    @extend_schema(request=MissionChanges)
    def partial_update(self, request: Request, pk: str) -> Response:
        return self.answer(edit_mission(int(pk), parse(MissionChanges, request.data), by=self.actor))

    @decision
    @action(["POST"], detail=True)
    def approve(self, request: Request, pk: str) -> Response:
        return answer_operation(self, "approve_mission", dict(request.data, mission=pk))

    @decision
    @action(["POST"], detail=True)
    def reject(self, request: Request, pk: str) -> Response:
        """Later think cycles are shown the note."""
        return answer_operation(self, "reject_mission", dict(request.data, mission=pk))

    @decision
    @action(["POST"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        return answer_operation(self, "cancel_mission", dict(request.data, mission=pk))

    @decision
    @action(["POST"], detail=True)
    def retry(self, request: Request, pk: str) -> Response:
        """Retry the steps that made it fail."""
        return answer_operation(self, "retry_mission", dict(request.data, mission=pk))

    @extend_schema(request=Note)
    @action(["POST"], detail=True)
    def revert(self, request: Request, pk: str) -> Response:
        """Undo all that it has landed, newest first, and cancel the rest. `reverts` lists the tasks that do so."""
        return answer_operation(self, "revert_mission", dict(request.data, mission=pk))
