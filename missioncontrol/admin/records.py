"""Rows that are read here, and changed only by actions that call the same functions as every other door."""

from collections.abc import Callable
from functools import wraps
from operator import attrgetter
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.helpers import ActionForm
from django.db import models
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.text import Truncator

from missioncontrol import limits
from missioncontrol.crypto import EncryptedJSONField, EncryptedTextField
from missioncontrol.errors import Declined
from missioncontrol.wording import dollars

SECRET_FIELDS = (EncryptedTextField, EncryptedJSONField)
INLINE_ROWS = 50
SHOWN_MESSAGES = 10


class NoteForm(ActionForm):
    note = forms.CharField(label="Note:", required=False, max_length=limits.DESCRIPTION)


class Records(admin.ModelAdmin):
    """Read-only, newest first, without secrets. A search for a number also finds the row with that id."""

    action_form = NoteForm
    change_form_template = "admin/record.html"
    ordering = ["-pk"]
    list_per_page = 50
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        columns = [*self.opts.fields, *self.opts.many_to_many]
        shown = [field.name for field in columns if not isinstance(field, SECRET_FIELDS)]
        return self.fields or [*(name for name in shown if name not in (self.exclude or ())), *self.readonly_fields]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.get_fields(request, obj)

    def get_list_select_related(self, request: HttpRequest) -> Any:
        """Django's own guess leaves out references that may be null, and then fetches them row by row."""
        listed = [field.name for field in self.opts.fields if field.is_relation and field.name in self.list_display]
        return [*listed, *(self.list_select_related or ())]  # type: ignore[misc]

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        found, has_duplicates = super().get_search_results(request, queryset, search_term)
        if search_term.isdecimal() and len(search_term) < 19 and isinstance(self.opts.pk, models.AutoField):
            found |= queryset.filter(pk=int(search_term))
        return found, has_duplicates

    def get_inlines(self, request: HttpRequest, obj: Any) -> Any:
        """They are only for reading, and their rows may have moved on by the time the page is saved."""
        return self.inlines if obj and request.method != "POST" else []

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        context["row_actions"] = self.get_action_choices(request, default_choices=[])
        return super().render_change_form(request, context, *args, **kwargs)

    def response_action(
        self, request: HttpRequest, queryset: QuerySet[Any], *args: Any, **kwargs: Any
    ) -> HttpResponse | None:
        response = super().response_action(request, queryset, *args, **kwargs)
        row = request.POST.get("return_to")
        if row and self.get_object(request, row):
            return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_change", row)
        return response


class _LatestRows(forms.BaseInlineFormSet):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._queryset = super().get_queryset()[:INLINE_ROWS]


class Latest(admin.TabularInline):
    """The newest rows that belong to a record, read-only, each with a link to its own page."""

    formset = _LatestRows
    ordering = ["-pk"]
    show_change_link = True

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.fields

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        shown = [field.name for field in self.opts.fields if field.is_relation and field.name in (self.fields or ())]
        return super().get_queryset(request).select_related(*shown) if shown else super().get_queryset(request)


def for_each(label: str, *posted: str) -> Callable[[Callable[..., object]], Any]:
    """Make an action of `method(self, row, note, *posted)`. A refusal becomes a message, and the other rows go ahead.

    The method may return a sentence to show in place of the usual one.
    """

    def make_action(method: Callable[..., object]) -> Any:
        @admin.action(description=label)
        @wraps(method)
        def act(self: Records, request: HttpRequest, rows: QuerySet[Any]) -> None:
            said = []
            for row in rows:
                try:
                    result = method(self, row, *(request.POST.get(name, "") for name in ("note", *posted)))
                    said.append((messages.SUCCESS, result or f"{label}: done for {row}."))
                except Declined as refusal:
                    said.append((messages.ERROR, str(refusal)))
            for level, text in sorted(said, key=lambda message: -message[0])[:SHOWN_MESSAGES]:
                messages.add_message(request, level, str(text))
            if len(said) > SHOWN_MESSAGES:
                refused = sum(level == messages.ERROR for level, _ in said)
                messages.info(request, f"In all, {len(said) - refused:,} were done and {refused:,} were refused.")

        return act

    return make_action


def money_column(path: str, label: str) -> Any:
    @admin.display(description=label, ordering=path.replace(".", "__"))
    def column(row: models.Model) -> str | None:
        amount = attrgetter(path)(row)
        return None if amount is None else dollars(amount)

    return column


def excerpt_column(name: str) -> Any:
    @admin.display(description=name.replace("_", " "))
    def column(row: models.Model) -> str:
        return Truncator(getattr(row, name)[:200]).chars(120)

    return column
