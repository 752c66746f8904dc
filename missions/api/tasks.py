from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import F, OuterRef, Q, QuerySet, Subquery
from django.http import StreamingHttpResponse
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agents.api.control import PENDING, answer_operation
from missioncontrol.errors import Forbidden
from missioncontrol.rest.downloads import send_file
from missioncontrol.rest.resources import UNPAGED, Note, Resource, Shape, money
from missioncontrol.validation import Text, parse
from missions.artifacts import BINDINGS
from missions.models import Check, Handover, Review, Task
from missions.tasks import decisions
from missions.tasks.bundles import bundle_work
from missions.tasks.factory import NewTask
from missions.tasks.reading import diff_of, tasks_visible_to

HANDOVERS = Handover.objects.filter(task=OuterRef("pk")).order_by("-pk")


class TaskSerializer(Shape):
    cost_usd = money()
    max_usd = money(allow_null=True)
    evidence = serializers.ListField(child=serializers.IntegerField())
    artifact = serializers.IntegerField(allow_null=True, help_text="A research task's report.")
    branch = serializers.CharField(allow_null=True, help_text="Its own, where people merge the project's work.")
    pull_request = serializers.CharField(allow_null=True, help_text="A URL.")

    class Meta:
        model = Task
        exclude = [
            *("rank", "title_key", "blocked_in", "held_by", "broken_agent", "not_before", "contributor_ids"),
            *("feedback", "checked_commit", "approved_commit", "conflicts", "joins", "merge"),
            *("budget", "mission_budget"),
        ]


class TaskFilter(filters.FilterSet):
    status = filters.ChoiceFilter(choices=Task.Status.choices)
    open = filters.BooleanFilter("finished_at", lookup_expr="isnull")
    project = filters.NumberFilter()
    mission = filters.NumberFilter()
    assignee = filters.NumberFilter()
    q = filters.CharFilter(method="search")

    def search(self, tasks: QuerySet[Task], _: str, text: str) -> QuerySet[Task]:
        return tasks.filter(Q(title__icontains=text) | Q(description__icontains=text))


class CheckSerializer(Shape):
    class Meta:
        model = Check
        exclude = ["tasks"]


class ReviewSerializer(Shape):
    class Meta:
        model = Review
        exclude = ["open"]


class VerdictNote(Note):
    commit: Text = ""


class Tasks(Resource):
    queryset = Task.objects.all()
    serializer_class = TaskSerializer
    filterset_class = TaskFilter
    for_agents = ("list", "retrieve", "create", "retry", "cancel")
    computed = {
        "cost_usd": F("budget__usd_spent"),
        "max_usd": F("budget__usd_limit"),
        "depends_on": ArraySubquery(Task.depends_on.through.objects.filter(from_task=OuterRef("pk")).values("to_task")),
        "evidence": ArraySubquery(BINDINGS.filter(task=OuterRef("pk")).values("artifact")),
        "artifact": F("result"),
        "branch": Subquery(HANDOVERS.values("branch")[:1]),
        "pull_request": Subquery(HANDOVERS.exclude(url="").values("url")[:1]),
    }

    def get_queryset(self) -> QuerySet[Task]:
        return Task.objects.none() if getattr(self, "swagger_fake_view", False) else tasks_visible_to(self.actor)

    def retrieve(self, request: Request, pk: str) -> Response:
        if self.actor.is_agent and not self.get_queryset().filter(pk=pk).exists():
            raise Forbidden(f"{self.actor} may not read task {pk}.")
        return super().retrieve(request, pk)

    @extend_schema(request=NewTask, responses={201: TaskSerializer, 202: PENDING})
    def create(self, request: Request) -> Response:
        return answer_operation(self, "create_task", request.data, 201)

    @extend_schema(request=decisions.TaskChanges)
    def partial_update(self, request: Request, pk: str) -> Response:
        return self.answer(decisions.edit_task(int(pk), parse(decisions.TaskChanges, request.data), by=self.actor))

    @extend_schema(request=VerdictNote)
    @action(["POST"], detail=True)
    def approve(self, request: Request, pk: str) -> Response:
        """With `commit`, only if that is still the task's `work_commit`."""
        return self.answer(decisions.approve_task(int(pk), **vars(parse(VerdictNote, request.data)), by=self.actor))

    @extend_schema(request=VerdictNote)
    @action(["POST"], detail=True)
    def reject(self, request: Request, pk: str) -> Response:
        """Send the work back to its author with the note."""
        return self.answer(decisions.reject_task(int(pk), **vars(parse(VerdictNote, request.data)), by=self.actor))

    @extend_schema(request=Note, responses={200: TaskSerializer, 202: PENDING})
    @action(["POST"], detail=True)
    def retry(self, request: Request, pk: str) -> Response:
        return answer_operation(self, "retry_task", dict(request.data, task=pk))

    @extend_schema(request=Note, responses={200: TaskSerializer, 202: PENDING})
    @action(["POST"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        return answer_operation(self, "cancel_task", dict(request.data, task=pk))

    @extend_schema(request=Note)
    @action(["POST"], detail=True)
    def revert(self, request: Request, pk: str) -> Response:
        """Answers with the new task that undoes this one."""
        return self.answer(decisions.revert_task(int(pk), note=parse(Note, request.data).note, by=self.actor))

    @extend_schema(request=Note)
    @action(["POST"], detail=True, url_path="answer")
    def answer_question(self, request: Request, pk: str) -> Response:
        """The note answers the agent's question."""
        return self.answer(decisions.answer_question(int(pk), parse(Note, request.data).note, by=self.actor))

    @extend_schema(request=Note)
    @action(["POST"], detail=True)
    def guide(self, request: Request, pk: str) -> Response:
        """The note reaches the live run at its next step, and every later run."""
        return self.answer(decisions.guide_task(int(pk), parse(Note, request.data).note, by=self.actor))

    @extend_schema(responses=inline_serializer("Diff", {"diff": serializers.CharField()}))
    @action(["GET"], detail=True)
    def diff(self, request: Request, pk: str) -> Response:
        return Response({"diff": diff_of(Task.objects.get(pk=pk))})

    @extend_schema(responses={(200, "application/octet-stream"): bytes})
    @action(["GET"], detail=True)
    def bundle(self, request: Request, pk: str) -> StreamingHttpResponse:
        """The task's work with its history, as a file that `git clone` takes."""
        return send_file(bundle_work(Task.objects.get(pk=pk)), f"task-{pk}.bundle")

    @extend_schema(parameters=UNPAGED, responses=CheckSerializer(many=True), filters=False)
    @action(["GET"], detail=True)
    def checks(self, request: Request, pk: str) -> Response:
        return self.whole_list(CheckSerializer(Task.objects.get(pk=pk).checks.order_by("-pk"), many=True).data)

    @extend_schema(parameters=UNPAGED, responses=ReviewSerializer(many=True), filters=False)
    @action(["GET"], detail=True)
    def reviews(self, request: Request, pk: str) -> Response:
        return self.whole_list(ReviewSerializer(Task.objects.get(pk=pk).reviews.order_by("-pk"), many=True).data)
