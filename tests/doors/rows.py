"""A row of any model, so that tests of all pages and all lists also cover the models that are added later."""

import itertools
import uuid

from django.apps import apps
from django.db import models, transaction
from django.db.utils import IntegrityError
from django.utils import timezone

APPS = ("notifications", "agents", "missions", "chat", "ceo")
VALID = {"cron": "0 3 * * *"}
MARKUP = "<i>"

_numbers = itertools.count(1)


def our_models():
    return [model for app in APPS for model in apps.get_app_config(app).get_models()]


def make_row(model, *, with_optional_references=True):
    """Optional references are filled where the model's constraints allow, as they are what costs extra queries."""
    try:
        with transaction.atomic():
            return model.objects.create(**_values(model, with_optional_references))
    except IntegrityError:
        if not with_optional_references:
            raise
        return make_row(model, with_optional_references=False)


def _values(model, with_optional_references):
    values = {}
    for field in model._meta.fields:
        if field.is_relation and (with_optional_references or not field.null):
            values[field.name] = make_row(field.related_model, with_optional_references=False)
        elif not (field.null or field.has_default() or field.db_returning or field.generated):
            values[field.name] = _value(field)
    return values


def _value(field):
    if field.name in VALID:
        return VALID[field.name]
    if field.choices and not field.unique:
        return field.choices[0][0]
    match field:
        case models.CharField() | models.TextField():
            return f"{MARKUP}{next(_numbers)}"[-(field.max_length or 100) :]
        case models.BooleanField():
            return False
        case models.DateField() | models.TimeField():
            return timezone.now()
        case models.UUIDField():
            return uuid.uuid4()
        case models.JSONField():
            return {}
        case models.BinaryField():
            return b""
    return [] if hasattr(field, "base_field") else next(_numbers)
