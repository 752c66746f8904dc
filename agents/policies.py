"""Groups of settings that the operator changes while the system runs. Any app may define one."""

import json
from functools import cache
from typing import Annotated, Any, ClassVar, Self, TypeVar
from zoneinfo import ZoneInfo, available_timezones

from django.db import transaction
from pydantic import Field, field_validator
from tzlocal import get_localzone_name

from agents import models
from missioncontrol.actor import Actor
from missioncontrol.database import lock_until_commit, run_sql
from missioncontrol.errors import Forbidden
from missioncontrol.queue import wake_waiting_work
from missioncontrol.validation import Input, parse
from notifications.events import record_event
from notifications.kinds import Kind

Count = Annotated[int, Field(ge=0, le=10**15)]
Positive = Annotated[int, Field(ge=1, le=1_000_000)]

POLICIES: dict[str, type["Policy"]] = {}


class Policy(Input):
    """Subclasses give a `name`, and fields with defaults. Only the values that the operator has set are stored."""

    name: ClassVar[str]
    editable: ClassVar[bool] = True  # If not, only a function of its own changes it.

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if cls.editable:
            POLICIES[cls.name] = cls

    @classmethod
    def current(cls) -> Self:
        stored = run_sql('SELECT "values" FROM agents_policy WHERE name = %s', cls.name)
        return cls.model_validate(json.loads(stored[0][0]) if stored else {})

    @classmethod
    def lock(cls) -> Self:
        """The current values, which nobody else changes until this transaction ends."""
        _lock(cls.name)
        return cls.current()

    def apply(self) -> None:
        """Bring rows that depend on these values into line, in the transaction that changes them."""


def _lock(name: str) -> None:
    lock_until_commit(f"policy:{name}")


PolicyT = TypeVar("PolicyT", bound=Policy)


@transaction.atomic
def change_policy(shape: type[PolicyT], changes: dict[str, Any], *, by: Actor) -> PolicyT:
    if by.is_agent:
        raise Forbidden("Only the operator changes policies.")
    _lock(shape.name)
    row, _ = models.Policy.objects.get_or_create(name=shape.name)
    policy = parse(shape, row.values | changes)
    row.values = policy.model_dump(mode="json", exclude_unset=True)
    row.save()
    policy.apply()
    described = ", ".join(f"{name} to {row.values.get(name, 'its default')}" for name in changes)
    record_event(Kind.POLICY_CHANGED, f"Set {described or 'nothing'} in {shape.name}.", by=by, policy=shape.name)
    wake_waiting_work()
    return policy


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


def list_zones() -> list[str]:
    return sorted(_zones().values())


class Locale(Policy):
    name = "locale"

    time_zone: str = Field(
        default_factory=lambda: get_localzone_name() or "UTC", description="Where your days begin and end."
    )

    @field_validator("time_zone")
    @classmethod
    def _known(cls, name: str) -> str:
        if (zone := _zones().get(name.strip().replace(" ", "_").lower())) is None:
            raise ValueError("Give a time zone such as Europe/Berlin")
        return zone

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)
