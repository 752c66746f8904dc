"""Paging and filtering. A mistake in the query is an error, because ignoring it would answer with the wrong rows."""

import re
from typing import Any

import django_filters as filters
from django.db.models import QuerySet
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework import exceptions, pagination
from rest_framework.request import Request
from rest_framework.response import Response

from missioncontrol.errors import Invalid

WHOLE_NUMBER = re.compile("[0-9]{1,18}")
PAGING = ("limit", "cursor")
BOOLEANS = ("true", "false", "1", "0")


class NewestFirst(pagination.CursorPagination):
    ordering = "-id"
    page_size = 50
    page_size_query_param = "limit"
    max_page_size = 1000

    def get_page_size(self, request: Request) -> int | None:
        limit = request.query_params.get("limit")
        if limit and not (WHOLE_NUMBER.fullmatch(limit) and int(limit)):
            raise Invalid(limit=f"Give a whole number from 1. A page holds at most {self.max_page_size:,} rows.")
        return super().get_page_size(request)

    def decode_cursor(self, request: Request) -> pagination.Cursor | None:
        mistake = Invalid(cursor="This is not a cursor. Use a page's `next` link as it is.")
        if not request.query_params.get("cursor"):
            return None
        try:
            cursor = super().decode_cursor(request)
        except exceptions.NotFound:
            raise mistake from None
        if cursor is None or not WHOLE_NUMBER.fullmatch(str(cursor.position)):
            raise mistake
        return cursor

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        page = super().get_paginated_response_schema(schema)
        del page["properties"]["previous"]
        return page


class StrictFilters(DjangoFilterBackend):
    def get_filterset(self, request: Request, queryset: QuerySet[Any], view: Any) -> Any:
        shape = self.get_filterset_class(view, queryset)
        known = shape.base_filters if shape else {}
        query = request.query_params.copy()
        for name, values in request.query_params.lists():
            if name in known:
                query.setlist(name, _read_values(name, values, known[name]))
            elif name not in PAGING:
                raise Invalid(**{name: f"There is no such filter. This list takes {', '.join([*known, *PAGING])}."})
        return shape and shape(query, queryset, request=request)


def _read_values(name: str, values: list[str], kind: filters.Filter) -> list[str]:
    if len(values) > 1 and not isinstance(kind, filters.MultipleChoiceFilter):
        raise Invalid(**{name: "Give it only once."})
    for value in filter(None, values):
        if isinstance(kind, filters.NumberFilter) and not WHOLE_NUMBER.fullmatch(value):
            raise Invalid(**{name: "Give a whole number of at most 18 digits."})
        if isinstance(kind, filters.BooleanFilter) and value.lower() not in BOOLEANS:
            raise Invalid(**{name: "Give true or false."})
    has_choices = isinstance(kind, filters.ChoiceFilter | filters.MultipleChoiceFilter)
    return [value.lower() for value in values] if has_choices else values
