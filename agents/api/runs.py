from django.db.models import Case, F, FloatField, Func, IntegerField, QuerySet, When
from django.db.models.functions import Cast, Substr
from django_filters import rest_framework as filters
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agents.models import Packet, RecoveryCase, Run
from agents.runs.recovery import close_case
from agents.runs.transcript import describe, read_steps
from missioncontrol.rest.resources import UNPAGED, Note, Resource, Shape
from missioncontrol.validation import Input, parse

TASK_OF_SUBJECT = Case(When(subject__startswith="task:", then=Cast(Substr("subject", 6), IntegerField())))


class SubjectFilter(filters.FilterSet):
    task = filters.NumberFilter(method="by_task")

    def by_task(self, rows: QuerySet[Run], _: str, task: int) -> QuerySet[Run]:
        return rows.filter(subject=f"task:{task}")


class RunFilter(SubjectFilter):
    class Meta:
        model = Run
        fields = ["kind", "status", "agent", "project"]


class RunSerializer(Shape):
    task = serializers.IntegerField(allow_null=True)
    duration_seconds = serializers.FloatField(allow_null=True)

    class Meta:
        model = Run
        exclude = ["lease_id", "budget_ids"]


class TranscriptStepSerializer(serializers.Serializer):
    seq = serializers.IntegerField()
    kind = serializers.CharField()
    text = serializers.CharField()
    tool = serializers.CharField()
    failed = serializers.BooleanField()


class PacketSerializer(Shape):
    class Meta:
        model = Packet
        fields = ["id", "system", "turns", "tools", "created_at"]


class After(Input):
    after: int = 0


class Runs(Resource):
    queryset = Run.objects.all()
    serializer_class = RunSerializer
    filterset_class = RunFilter
    computed = {
        "task": TASK_OF_SUBJECT,
        "duration_seconds": Func(
            F("finished_at") - F("started_at"),
            template="date_part('epoch', %(expressions)s)",
            output_field=FloatField(),
        ),
    }

    @extend_schema(
        parameters=[OpenApiParameter("after", int), *UNPAGED],
        responses=TranscriptStepSerializer(many=True),
        filters=False,
    )
    @action(["GET"], detail=True)
    def transcript(self, request: Request, pk: str) -> Response:
        """The run's steps in order. `after` is the `seq` of the last step that you have."""
        after = parse(After, {"after": request.query_params.get("after")}).after
        steps = read_steps(Run.objects.only("pk").get(pk=pk).pk, after=after)
        return self.whole_list([describe(step) for step in steps], takes="after")

    @extend_schema(parameters=UNPAGED, responses=PacketSerializer(many=True), filters=False)
    @action(["GET"], detail=True)
    def packets(self, request: Request, pk: str) -> Response:
        """Exactly what the run was started with, and went on with after each compaction."""
        return self.whole_list(PacketSerializer(Run.objects.get(pk=pk).packets.order_by("pk"), many=True).data)


class CaseFilter(SubjectFilter):
    class Meta:
        model = RecoveryCase
        fields = ["status"]


class RecoveryCaseSerializer(Shape):
    task = serializers.IntegerField(allow_null=True)
    cause = serializers.CharField(help_text="`failed` if the run reported an error, `crashed` if it vanished.")
    error = serializers.CharField()

    class Meta:
        model = RecoveryCase
        fields = "__all__"


class RecoveryCases(Resource):
    queryset = RecoveryCase.objects.all()
    serializer_class = RecoveryCaseSerializer
    filterset_class = CaseFilter
    computed = {"task": TASK_OF_SUBJECT, "cause": F("run__status"), "error": F("run__error")}

    @extend_schema(request=Note)
    @action(["POST"], detail=True)
    def acknowledge(self, request: Request, pk: str) -> Response:
        note = parse(Note, request.data).note
        return self.answer(close_case(int(pk), RecoveryCase.Status.ACKNOWLEDGED, note, by=self.actor))
