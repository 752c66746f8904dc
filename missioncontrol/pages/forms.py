"""Forms that are made from a model's fields or a shape's, so that a new field needs no work here."""

import json
from collections.abc import Iterator
from decimal import Decimal
from enum import Enum
from typing import Any, ClassVar, Literal, get_args, get_origin

import pydantic
import yaml
from django import forms
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils.text import capfirst
from pydantic.fields import FieldInfo

from missioncontrol.crypto import EncryptedJSONField, EncryptedTextField
from missioncontrol.pages.doors import valid
from missioncontrol.plain_yaml import dump_yaml, load_yaml

UNITS = {"usd": "dollars", "url": "URL", "api": "API", "mcp": "MCP", "github": "GitHub"}


def label_of(name: str) -> str:
    return capfirst(" ".join(UNITS.get(word, word) for word in name.split("_")))


def code_box(rows: int = 2, **attributes: str) -> forms.Textarea:
    return forms.Textarea({"rows": rows, "class": "code", "spellcheck": "false", **attributes})


def plain_number(value: Any) -> Any:
    """An amount without the zeros that its column pads it with."""
    return f"{value.normalize():f}" if isinstance(value, Decimal) else value


class Secret(forms.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, widget=forms.PasswordInput({"autocomplete": "new-password"}), **options)


class Lines(forms.CharField):
    widget = code_box()

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(str, value)) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class Structure(forms.CharField):
    """A list or mapping like `empty`, written as YAML. Its values stay text, which their shapes convert."""

    widget = code_box(4)

    def __init__(self, empty: list[Any] | dict[str, Any], **options: Any) -> None:
        super().__init__(required=False, **options)
        self.empty = empty

    def prepare_value(self, value: Any) -> str:
        return dump_yaml(_as_text(value)) if value else ""

    def clean(self, value: Any) -> Any:
        try:
            structure = load_yaml(super().clean(value), case_matters=True) or self.empty
        except yaml.YAMLError as error:
            raise forms.ValidationError(str(error)) from None
        if isinstance(structure, str) and isinstance(self.empty, list):
            return structure.replace(",", " ").split()
        if not isinstance(structure, type(self.empty)):
            wanted = "`- ` before each entry" if isinstance(self.empty, list) else "`name: value` on each line"
            raise forms.ValidationError(f"Write {wanted}.")
        return structure


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _as_text(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_as_text(each) for each in value]
    return value if value is None or isinstance(value, str) else json.dumps(value)


def choose_by_name(model: type[models.Model], blank: str = "", **options: Any) -> forms.TypedChoiceField:
    """The id of a row. With the label `blank`, there is also a choice of none."""

    def list_choices() -> list[tuple[Any, str]]:
        return [*([("", blank)] if blank else []), *model._default_manager.order_by("name").values_list("pk", "name")]

    return forms.TypedChoiceField(choices=list_choices, coerce=int, empty_value=None, required=not blank, **options)


def field_for_column(column: "models.Field[Any, Any]", **options: Any) -> forms.Field | None:
    wording: dict[str, Any] = {"label": label_of(column.name), "help_text": column.help_text} | options
    if isinstance(column, EncryptedJSONField):
        return None  # Its entries are set one by one, as none may be shown.
    if isinstance(column, EncryptedTextField):
        return Secret(**wording)
    if isinstance(column, ArrayField):
        wording["help_text"] += " One a line."
        return Lines(required=False, **wording)
    if isinstance(column, models.JSONField):
        return Structure(column.get_default(), **wording)
    if isinstance(column, models.TextField):
        wording["widget"] = code_box() if column.name.endswith("command") else forms.Textarea({"rows": 3})
    if isinstance(column, models.ManyToManyField):
        wording["widget"] = forms.CheckboxSelectMultiple({"class": "choices"})
    if isinstance(column, models.ForeignKey):
        wording["empty_label"] = "Not set"
    if isinstance(column, models.DecimalField):
        wording["widget"] = forms.NumberInput({"step": "any", "placeholder": "No cap"})
    return column.formfield(**wording)


class Editing(forms.BaseForm):
    """Each field comes back with the value that it was shown with, so a form left open undoes no later change."""

    def __getitem__(self, name: str) -> forms.BoundField:
        bound = super().__getitem__(name)
        bound.field.show_hidden_initial = not isinstance(bound.field, Secret)
        return bound

    def changes(self) -> dict[str, Any]:
        """The values that the operator changed. Mistakes are raised."""
        return {name: value for name, value in valid(self).items() if name in self.changed_data}


class RowForm(Editing, forms.ModelForm):
    """`layout` names sections, whose rows name fields. Fields that it leaves out follow under "More".

    A stored secret is never sent to the browser: left blank it stays, and a box beside it removes it.
    """

    layout: ClassVar[dict[str, list[str]]] = {}

    class Meta:
        formfield_callback = field_for_column

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.initial = {name: plain_number(value) for name, value in self.initial.items()}
        self.secrets = [name for name, field in self.fields.items() if isinstance(field, Secret)]
        for name in self.secrets:
            if self.initial.pop(name, ""):
                self.fields[name].widget.attrs["placeholder"] = "Stored. Leave blank to keep it."
                self.fields[f"{name}_removed"] = forms.BooleanField(label="Remove the stored one", required=False)

    def clean(self) -> dict[str, Any]:
        if self.instance.pk is None:
            return self.cleaned_data
        given = {name: value for name, value in self.cleaned_data.items() if name in self.changed_data}
        return {name: "" for name in self.secrets if given.get(f"{name}_removed")} | given

    def sections(self) -> Iterator[tuple[str, list[list[forms.BoundField]]]]:
        left = dict.fromkeys(self.fields)
        for title, rows in self.layout.items():
            yield title, [row for names in rows for row in self._take(names.split(), left)]
        if left:
            yield "More", [row for name in list(left) for row in self._take([name], left)]

    def _take(self, names: list[str], left: dict[str, None]) -> Iterator[list[forms.BoundField]]:
        for wanted in (names, [f"{name}_removed" for name in names]):
            if row := [self[name] for name in wanted if name in left]:
                for field in row:
                    del left[field.name]
                yield row


class ShapeForm(Editing, forms.Form):
    """The fields of a pydantic object. Only its shape checks the values. Mappings have pages of their own."""

    def __init__(self, current: pydantic.BaseModel, data: Any = None) -> None:
        super().__init__(data, initial=current.model_dump(mode="json"))
        for name, info in type(current).model_fields.items():
            if get_origin(info.annotation) is dict:
                continue
            self.fields[name] = field = _field_for_annotation(info)
            field.label, field.help_text = info.title or label_of(name), info.description or ""


def _field_for_annotation(info: FieldInfo) -> forms.Field:
    kind = info.annotation
    if kind is bool:
        return forms.BooleanField(required=False)
    if get_origin(kind) is Literal or (isinstance(kind, type) and issubclass(kind, Enum)):
        values = [str(getattr(choice, "value", choice)) for choice in get_args(kind) or kind]  # type: ignore[union-attr]
        return forms.ChoiceField(choices=[(value, label_of(value)) for value in values])
    if kind is str:
        return forms.CharField(required=False)
    default = info.get_default(call_default_factory=True)
    hint = {"placeholder": "Not set" if default is None else str(default)}
    return forms.CharField(required=False, empty_value=None, widget=forms.TextInput(hint))
