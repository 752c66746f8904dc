"""The views and serializers that endpoints are made from."""

from functools import cache
from typing import Any, ClassVar

from django.db.models import DecimalField, Model, QuerySet
from django.db.models.expressions import Combinable
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.utils import OpenApiParameter
from rest_framework import routers, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from missioncontrol.actor import Actor
from missioncontrol.errors import Invalid
from missioncontrol.rest.fields import Amount, Choice, Reference
from missioncontrol.rest.lists import PAGING, WHOLE_NUMBER
from missioncontrol.validation import Input, Text


def actor_of(request: Request) -> Actor:
    assert isinstance(request.auth, Actor)
    return request.auth


UNPAGED = [OpenApiParameter(name, exclude=True) for name in PAGING]  # For the schema of a whole list.


class Note(Input):
    note: Text = ""


@csrf_exempt
def no_such_endpoint(request: HttpRequest) -> JsonResponse:
    hint = "Leave out the trailing slash." if request.path.endswith("/") else "/api/docs lists what there is."
    return JsonResponse({"detail": f"There is no such endpoint. {hint}", "code": "not_found"}, status=404)


class Shape(serializers.ModelSerializer):
    """The fields of a resource. As input it refuses those it does not know, so that a typo cannot pass unnoticed."""

    serializer_choice_field = Choice
    serializer_related_field = Reference
    serializer_field_mapping = {**serializers.ModelSerializer.serializer_field_mapping, DecimalField: Amount}

    def to_internal_value(self, data: Any) -> Any:
        if unknown := [name for name in data if name not in self.fields]:
            raise Invalid(**dict.fromkeys(unknown, "There is no such field."))
        lists = (name for name in data if isinstance(self.fields[name], serializers.ListField))
        if bare := [name for name in lists if isinstance(data[name], str)]:
            raise Invalid(**dict.fromkeys(bare, 'Give a list, such as ["one", "two"].'))
        # Scripts send null for text that they mean to leave out.
        texts = {name for name, field in self.fields.items() if getattr(field, "allow_blank", False)}
        given = {k: "" if v is None and k in texts else v for k, v in data.items()}
        if not self.partial:  # In a new row, null for any other field means its default.
            given = {k: v for k, v in given.items() if v is not None or self.fields[k].allow_null}
        return super().to_internal_value(given)


def money(**options: Any) -> serializers.DecimalField:
    return serializers.DecimalField(max_digits=20, decimal_places=10, read_only=True, **options)


# A resource lists and shows rows with the serializer's fields. They are read with `values()`, which is several times
# faster than serializing models. `computed` gives the expression for each field that is not a column.
# As a docstring, this would describe every endpoint in the schema.
class Resource(viewsets.GenericViewSet):
    lookup_value_regex = WHOLE_NUMBER.pattern
    computed: ClassVar[dict[str, Combinable]] = {}
    for_agents: ClassVar[tuple[str, ...]] = ()

    @property
    def actor(self) -> Actor:
        return actor_of(self.request)

    def list(self, request: Request) -> Response:
        rows = self.get_queryset()
        if request.query_params.keys() - PAGING:
            rows = self.filter_queryset(rows)
        return self.get_paginated_response(
            [self._named(row) for row in self.paginate_queryset(self._values(rows)) or []]
        )

    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(self._named(self._values(self.get_queryset()).get(pk=pk)))

    def answer(self, row: Model, status: int = 200) -> Response:
        """The row that an action has made or changed, as it is now."""
        return Response(self._named(self._values(type(row)._default_manager.all()).get(pk=row.pk)), status)

    def whole_list(self, results: Any, *, takes: str = "") -> Response:
        """A list that is too short to need paging, in the same envelope. `takes` names its one parameter, if any."""
        # Not for an action, which has had its effect by now.
        if self.request.method == "GET" and (unknown := self.request.query_params.keys() - {takes}):
            raise Invalid(**dict.fromkeys(unknown, "This list comes whole, and takes no such parameter."))
        return Response({"results": results, "next": None})

    def _values(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        shape: Any = self.get_serializer_class()
        columns = [name for name in _readable(shape) if name not in self.computed]
        return rows.values(*columns, **{f"{name}_": expression for name, expression in self.computed.items()})

    def _named(self, row: dict[str, Any]) -> dict[str, Any]:
        for name in self.computed:
            row[name] = row.pop(f"{name}_")
        return row


@cache
def _readable(shape: Any) -> list[str]:
    return [name for name, field in shape().fields.items() if not field.write_only]


def routes(views: dict[str, type[viewsets.ViewSetMixin]]) -> list[Any]:
    router = routers.SimpleRouter(trailing_slash=False)
    for prefix, view in views.items():
        router.register(prefix, view, basename=f"api-{prefix}")
    return router.urls
