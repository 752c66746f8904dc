"""Policies, admin requests, operations, allowances, signing in, and stopping everything."""

from typing import Any

from django.http import Http404
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import serializers, viewsets
from rest_framework.decorators import action, api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents.access.login import make_login_link
from agents.access.operations import Done, decide_request, perform
from agents.models import AdminRequest, Allowance, Budget
from agents.money.allowances import refill
from agents.policies import POLICIES, Policy, change_policy
from agents.runs.pause import resume_all, stop_all
from missioncontrol.rest.resources import Note, Resource, Shape, actor_of
from missioncontrol.validation import parse

ANY_OBJECT = dict[str, Any]
POLICY_NAME = OpenApiParameter("name", str, "path", description="Such as `execution_limits`.")


class Policies(viewsets.ViewSet):
    lookup_field = "name"

    @extend_schema(operation_id="policies_list", responses=dict)  # A type hint would be taken for the rows of a list.
    def list(self, request: Request) -> Response:
        """Every policy's values, by its name."""
        return Response({name: shape.current().model_dump(mode="json") for name, shape in POLICIES.items()})

    @extend_schema(parameters=[POLICY_NAME], responses=ANY_OBJECT)
    def retrieve(self, request: Request, name: str) -> Response:
        return Response(self._shape(name).current().model_dump(mode="json"))

    @extend_schema(parameters=[POLICY_NAME], request=ANY_OBJECT, responses=ANY_OBJECT)
    def partial_update(self, request: Request, name: str) -> Response:
        policy = change_policy(self._shape(name), dict(request.data), by=actor_of(request))
        return Response(policy.model_dump(mode="json"))

    def _shape(self, name: str) -> type[Policy]:
        if name not in POLICIES:
            raise Http404(f"There is no policy called {name}. There are {', '.join(sorted(POLICIES))}.")
        return POLICIES[name]


class AdminRequestSerializer(Shape):
    class Meta:
        model = AdminRequest
        fields = "__all__"


class AdminRequests(Resource):
    queryset = AdminRequest.objects.all()
    serializer_class = AdminRequestSerializer
    filterset_fields = ["status", "agent"]

    @extend_schema(request=Note)
    @action(["POST"], detail=True)
    def approve(self, request: Request, pk: str) -> Response:
        return self.answer(decide_request(int(pk), approve=True, note=parse(Note, request.data).note, by=self.actor))

    @extend_schema(request=Note)
    @action(["POST"], detail=True)
    def reject(self, request: Request, pk: str) -> Response:
        return self.answer(decide_request(int(pk), approve=False, note=parse(Note, request.data).note, by=self.actor))


PENDING = inline_serializer(
    "Pending",
    {"detail": serializers.CharField(), "status": serializers.CharField(), "admin_request": serializers.IntegerField()},
)


def answer_operation(view: Resource, name: str, arguments: Any, status: int = 200) -> Response:
    """Perform an operation and answer with its row, or with 202 if the agent may only ask for it."""
    done = perform(name, arguments, by=view.actor)
    assert done.row is not None
    return answer_pending(done) or view.answer(done.row, status)


def answer_pending(done: Done) -> Response | None:
    if isinstance(done.row, AdminRequest):
        return Response({"detail": done.text, "status": "pending", "admin_request": done.row.pk}, 202)
    return None


class Operations(viewsets.ViewSet):
    lookup_field = "name"
    for_agents = ("perform",)

    @extend_schema(request=ANY_OBJECT, responses={200: ANY_OBJECT, 202: PENDING})
    def perform(self, request: Request, name: str) -> Response:
        """Call one of the agents' tools, such as `verdict` or `ask_operator`, with its arguments as the body."""
        done = perform(name, request.data, by=actor_of(request))
        return answer_pending(done) or Response({"detail": done.text, "id": done.row.pk if done.row else None})


class BudgetSerializer(Shape):
    class Meta:
        model = Budget
        fields = "__all__"


class Budgets(Resource):
    """The daily and monthly budgets. One whose `resets_at` has passed starts from zero at its next use."""

    queryset = Budget.objects.exclude(period="")
    serializer_class = BudgetSerializer


class AllowanceSerializer(Shape):
    class Meta:
        model = Allowance
        fields = "__all__"


class Allowances(Resource):
    queryset = Allowance.objects.all()
    serializer_class = AllowanceSerializer

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def refill(self, request: Request, pk: str) -> Response:
        allowance = Allowance.objects.get(pk=pk)
        refill(allowance.pk, by=self.actor)
        return self.answer(allowance)


STOPPED = inline_serializer("Stopped", {"stopped": serializers.BooleanField()})


@extend_schema(request=None, responses=STOPPED)
@api_view(["POST"])
def stop(request: Request) -> Response:
    """Interrupt every run and hold all work, keeping what has been done."""
    stop_all(by=actor_of(request))
    return Response({"stopped": True})


@extend_schema(request=None, responses=STOPPED)
@api_view(["POST"])
def resume(request: Request) -> Response:
    resume_all(by=actor_of(request))
    return Response({"stopped": False})


@extend_schema(request=None, responses={201: inline_serializer("LoginLink", {"url": serializers.URLField()})})
@api_view(["POST"])
def login_links(request: Request) -> Response:
    """A link that signs the operator in, once."""
    return Response({"url": make_login_link(by=actor_of(request))}, 201)
