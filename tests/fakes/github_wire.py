"""GitHub's published API description, as githubkit has generated it into models. Bodies are held to it both ways."""

import datetime
import types
import typing

from githubkit_schemas.v2022_11_28 import models
from pydantic import BaseModel

MOMENT = "2026-01-01T00:00:00Z"
BLANKS = {str: "", int: 0, float: 0.0, bool: False, datetime.datetime: MOMENT, datetime.date: MOMENT[:10]}


def answer(name, /, **fields):
    """A body of that schema with these fields, and something valid in every other required one."""
    model = getattr(models, name)
    body = _fill(model, fields)
    model.model_validate(body)
    return body


def check_request(name, body):
    model = getattr(models, name)
    assert not (unknown := body.keys() - _fields(model).keys()), f"{name} has no field {unknown}"
    model.model_validate(body)


def _fields(model):
    model.model_rebuild()
    return {field.alias or name: field for name, field in model.model_fields.items()}


def _fill(model, given):
    fields = _fields(model)
    assert not (unknown := given.keys() - fields.keys()), f"{model.__name__} has no field {unknown}"
    body = {name: _blank(field.annotation) for name, field in fields.items() if field.is_required()}
    for name, value in given.items():
        body[name] = _fill(_model_in(fields[name].annotation), value) if isinstance(value, dict) else value
    return body


def _model_in(kind):
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return kind
    return next(filter(None, map(_model_in, typing.get_args(kind))), None)


def _blank(kind):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return None if type(None) in arguments else _blank(arguments[0])
    if origin is typing.Literal:
        return arguments[0]
    if origin is list:
        return []
    return BLANKS[kind] if kind in BLANKS else _fill(kind, {})
