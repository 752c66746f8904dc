"""Rows that the operator edits. Saving goes through the function that owns them, and a refusal lands on the form."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db import models
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from missioncontrol.admin.records import SECRET_FIELDS, Records
from missioncontrol.errors import Declined, Invalid


class EditForm(forms.ModelForm):
    refusal: Declined | None = None

    def clean(self) -> dict[str, Any]:
        for field in self.instance._meta.fields:
            if field.name not in self.cleaned_data:
                continue
            if isinstance(field, SECRET_FIELDS) and not self.data.get(field.name):
                self.cleaned_data[field.name] = getattr(self.instance, field.name)
            elif isinstance(field, models.JSONField) and self.cleaned_data[field.name] is None:
                self.cleaned_data[field.name] = field.get_default()
        if isinstance(self.refusal, Invalid):
            for path, cause in self.refusal.fields.items():
                name = path.partition(".")[0]
                self.add_error(
                    name if name in self.fields else None, cause if path in self.fields else f"{path}: {cause}"
                )
        elif self.refusal:
            self.add_error(None, str(self.refusal))
        return self.cleaned_data


class Editable(Records):
    """Subclasses write `save_model`. `removable` ones also write `delete_model`."""

    form = EditForm
    removable = False
    formfield_overrides = {
        models.TextField: {"widget": forms.Textarea({"rows": 4, "class": "vLargeTextField"})},
        models.JSONField: {"widget": forms.Textarea({"rows": 4, "class": "vLargeTextField"})},
    }

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.removable

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        editable = [field.name for field in (*self.opts.fields, *self.opts.many_to_many) if field.editable]
        return [*(name for name in editable if name != "id"), *self.get_readonly_fields(request, obj)]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.readonly_fields if obj else []

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if isinstance(db_field, SECRET_FIELDS):
            kwargs["widget"] = forms.PasswordInput({"autocomplete": "new-password", "class": "vTextField"})
            kwargs["show_hidden_initial"] = False  # Django would put the stored value in a hidden input.
            kwargs["help_text"] = f"{db_field.help_text} It is never shown. Leave it empty to keep what is stored."
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, obj, change, **kwargs)
        form.refusal = getattr(request, "refusal", None)  # The class is made anew for each request.
        return form

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        """Without Django's transaction around it, as saving may call git. The owning function has its own."""
        view = self._changeform_view  # type: ignore[attr-defined]
        try:
            return view(request, object_id, form_url, extra_context)
        except Declined as refusal:
            request.refusal = refusal  # type: ignore[attr-defined]
            return view(request, object_id, form_url, extra_context)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        raise NotImplementedError

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        """`save_model` has done it."""

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """The owning function decides, and Django would list every row of the history that stands in the way."""
        return [str(row) for row in objs], {}, set(), []

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        try:
            return super().delete_view(request, object_id, extra_context)
        except Declined as refusal:
            messages.error(request, str(refusal))
            return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_change", object_id)
