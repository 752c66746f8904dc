"""Checking input, so that every door reports a mistake the same way: the field, and the cause."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, TypeVar

import pydantic
from django.core.exceptions import ValidationError
from django.db import models
from pydantic_core import ErrorDetails

from missioncontrol import limits
from missioncontrol.errors import Invalid

InputT = TypeVar("InputT", bound=pydantic.BaseModel)

PLAIN_CAUSES = {
    "missing": "This is required",
    "extra_forbidden": "There is no such field",
    "int_parsing": "Give a whole number",
    "float_parsing": "Give a number",
    "decimal_parsing": "Give a number, such as 2.50",
    "bool_parsing": "Give true or false",
    "model_type": "Give an object with named fields",
}


def _refuse_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("Null characters are not allowed")
    return text.replace("\r\n", "\n")


def _one_line(text: Any) -> Any:
    return " ".join(text.split()) if isinstance(text, str) else text


def _lower(text: Any) -> Any:
    return text.strip().lower() if isinstance(text, str) else text


def _round_to_column(amount: Decimal) -> Decimal:
    """A float such as 0.1 + 0.2 has more places than are stored."""
    return amount if -10 <= int(amount.as_tuple().exponent) <= 0 else Decimal(f"{round(amount, 10).normalize():f}")


Storable = pydantic.AfterValidator(_refuse_nul)
AnyCase = pydantic.BeforeValidator(_lower)
Title = Annotated[
    str, pydantic.Field(min_length=1, max_length=limits.TITLE), pydantic.BeforeValidator(_one_line), Storable
]
Text = Annotated[str, pydantic.Field(max_length=limits.DESCRIPTION), Storable]
Dollars = Annotated[Decimal, pydantic.Field(ge=0, le=1_000_000_000), pydantic.AfterValidator(_round_to_column)]


class Input(pydantic.BaseModel):
    """Typed arguments. A misspelt field is an error; null means the default, as models often send it for that."""

    model_config = pydantic.ConfigDict(extra="forbid")

    @pydantic.model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        fields = cls.model_fields
        return {k: v for k, v in data.items() if v is not None or k not in fields or fields[k].default is None}

    @pydantic.field_validator("*", mode="before", check_fields=False)
    @classmethod
    def _refuse_boolean_as_number(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        """Python counts true as 1, which would name whichever row has that id."""
        kind = cls.model_fields[str(info.field_name)].annotation
        items = value if isinstance(value, list) else [value]
        if kind in (int, int | None, list[int]) and any(isinstance(item, bool) for item in items):
            raise ValueError("Give a number, not true or false")
        return value


def parse(shape: type[InputT], data: Any) -> InputT:
    try:
        return shape.model_validate(data)
    except pydantic.ValidationError as error:
        causes = {".".join(map(str, problem["loc"])) or "body": _reword(problem) for problem in error.errors()}
        raise Invalid(**causes) from None


def _reword(problem: ErrorDetails) -> str:
    """Pydantic speaks to programmers, and these sentences also stand beside a form's fields."""
    text = PLAIN_CAUSES.get(problem["type"], problem["msg"])
    text = re.sub(r"^\w+( input)? should", "This must", text).replace(" after validation", "")
    return text.removeprefix("Value error, ").rstrip(".") + "."


def save_valid(row: models.Model) -> None:
    require_valid(row)
    row.save()


def require_valid(row: models.Model) -> None:
    for name, value in vars(row).items():
        if isinstance(value, str):
            setattr(row, name, value.replace("\r\n", "\n"))  # Browsers send line ends that a shell cannot read.
    try:
        row.full_clean(validate_constraints=False)
    except ValidationError as error:
        raise Invalid(**{name: " ".join(causes) for name, causes in error.message_dict.items()}) from None
