from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from agents.models import Policy
from agents.policies import POLICIES, change_policy
from missioncontrol.actor import OPERATOR
from missioncontrol.admin.editing import Editable, EditForm


@admin.register(Policy)
class Policies(Editable):
    """A policy's page has a field for each of its settings."""

    list_display = ["name", "changed"]
    ordering = ["name"]
    search_fields = ["name", "values"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Policy]:
        return super().get_queryset(request).filter(name__in=POLICIES)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """A policy that was never changed has no row yet."""
        Policy.objects.bulk_create([Policy(name=name) for name in POLICIES], ignore_conflicts=True)
        return super().changelist_view(request, extra_context)

    @admin.display(description="set by you")
    def changed(self, policy: Policy) -> str:
        return ", ".join(policy.values)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return list(POLICIES[obj.name].model_fields)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        shape = POLICIES[obj.name]
        fields = {
            name: _field_for(value)(initial=value, required=False, help_text=shape.model_fields[name].description or "")
            for name, value in shape.current().model_dump(mode="json").items()
        }
        return super().get_form(request, obj, change, form=type("PolicyForm", (EditForm,), fields), fields=[])

    def save_model(self, request: HttpRequest, obj: Policy, form: Any, change: bool) -> None:
        """An emptied field goes back to its default."""
        changes = {name: None if (value := form.cleaned_data[name]) == "" else value for name in form.changed_data}
        change_policy(POLICIES[obj.name], changes, by=OPERATOR)


def _field_for(value: Any) -> type[forms.Field]:
    if isinstance(value, bool):
        return forms.BooleanField
    if isinstance(value, int):
        return forms.IntegerField
    return forms.JSONField if isinstance(value, dict | list) else forms.CharField
