"""How a project declares the servers that its tests need."""

import re
from typing import Any, Self

import pydantic
from django.core.exceptions import ValidationError

from missioncontrol.errors import Invalid
from missioncontrol.validation import Input, Text, parse

BUILT_IN = ("postgresql", "redis")
MOST_SERVICES = 10


class Service(Input):
    """Without a `command` it is a built-in one. `$PORT` and `$PASSWORD` are filled into its `variables`."""

    name: str = pydantic.Field(pattern=r"^[a-z][a-z0-9_-]{0,39}$")
    command: Text = ""
    ready: Text = ""
    variables: dict[str, Text] = {}
    timeout_seconds: int = pydantic.Field(60, ge=1, le=3600)

    @pydantic.model_validator(mode="after")
    def _require_sense(self) -> Self:
        if self.command and not self.ready.strip():
            raise ValueError(f"Give {self.name} a `ready` command, which succeeds once it can be used")
        if not self.command and (self.name not in BUILT_IN or self.ready):
            raise ValueError(f"Give {self.name} a `command`, or name a built-in service: {' or '.join(BUILT_IN)}")
        if odd := [name for name in self.variables if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]:
            raise ValueError(f"{odd[0]!r} cannot be the name of a variable")
        return self


def read_services(declared: list[Any]) -> list[Service]:
    return [parse(Service, {"name": entry} if isinstance(entry, str) else entry) for entry in declared]


def validate_services(declared: Any) -> None:
    if not isinstance(declared, list) or len(declared) > MOST_SERVICES:
        raise ValidationError(f'Give a list of at most {MOST_SERVICES} services, such as ["postgresql", "redis"].')
    try:
        names = [service.name for service in read_services(declared)]
    except Invalid as error:
        raise ValidationError(str(error).removeprefix("body: ")) from None
    if len(set(names)) < len(names):
        raise ValidationError("Give each service a name of its own.")
