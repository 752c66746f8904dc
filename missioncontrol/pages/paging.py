"""Paging by cursor, which costs the same on the last of 100,000 rows as on the first."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest

from missioncontrol.pages.doors import valid


class _Cursor(forms.Form):
    before = forms.IntegerField(required=False)


@dataclass(frozen=True)
class Page:
    """`older` is the cursor of the next page, if there is one. `components/pager.html` shows the links."""

    rows: list[Any]
    older: int | None
    is_first: bool


def page_of(request: HttpRequest, rows: QuerySet[Any], size: int = 50) -> Page:
    """The newest rows before the request's cursor. They may be models, or `values()` that include `pk`."""
    if (before := valid(_Cursor(request.GET))["before"]) is not None:
        rows = rows.filter(pk__lt=before)
    found = list(rows.order_by("-pk")[: size + 1])
    older = None
    if len(found) > size:
        last = found[size - 1]
        older = last["pk"] if isinstance(last, dict) else last.pk
    return Page(found[:size], older, before is None)
