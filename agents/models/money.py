from decimal import Decimal
from typing import Any

from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone

from missioncontrol.wording import dollars


def money_field(**options: Any) -> "models.DecimalField[Any, Any]":
    return models.DecimalField(max_digits=20, decimal_places=10, validators=[MinValueValidator(0)], **options)


class Budget(models.Model):
    """A cap on dollars or tokens, with what has been spent and what calls in flight have reserved against it."""

    class Period(models.TextChoices):
        DAY = "day"
        MONTH = "month"

    class Unit(models.TextChoices):
        USD = "usd"
        TOKENS = "tokens"

    key = models.CharField(max_length=60, help_text="`day`, `agent:3`, or the kind of thing that owns it: `task`.")
    label = models.CharField(max_length=200)
    period = models.CharField(max_length=10, choices=Period, blank=True)
    resets_at = models.DateTimeField(null=True, blank=True)
    usd_limit = money_field(null=True, blank=True)
    usd_reserved = money_field(default=Decimal(0))
    usd_spent = money_field(default=Decimal(0))
    token_limit = models.BigIntegerField(null=True, blank=True)
    tokens_reserved = models.BigIntegerField(default=0)
    tokens_spent = models.BigIntegerField(default=0)
    usd_extra = money_field(default=Decimal(0), help_text="The part of the limit that is for this period only.")
    tokens_extra = models.BigIntegerField(default=0)
    exhausted = models.CharField(
        max_length=10, choices=Unit, blank=True, help_text="Set when a call did not fit, until the limit is raised."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["key"], condition=~models.Q(period=""), name="one_standing_budget_per_key")
        ]
        indexes = [models.Index(fields=["key"], condition=~models.Q(exhausted=""), name="exhausted_budgets")]

    def __str__(self) -> str:
        return self.label

    @property
    def lapsed(self) -> bool:
        """Its period is over, so the stored spend no longer counts."""
        return self.resets_at is not None and self.resets_at <= timezone.now()

    @property
    def refusal(self) -> str:
        limit = f"{self.token_limit:,} tokens" if self.exhausted == self.Unit.TOKENS else dollars(self.usd_limit or 0)
        until = f" or the {self.period} turns" if self.period else ""
        return f"The cap on {self.label} ({limit}) is reached. Work resumes when it is raised{until}."


class Allowance(models.Model):
    """How many more retries, review rounds, messages and tasks one root cause may lead to."""

    label = models.CharField(max_length=400)
    size = models.PositiveIntegerField()
    used = models.PositiveIntegerField(default=0)
    refills = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.label
