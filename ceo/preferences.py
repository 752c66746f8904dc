"""When and how the operator wants to hear from the CEO."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from django.utils import timezone
from pydantic import AfterValidator, Field

from agents.policies import Locale, Policy, Positive
from missioncontrol.validation import AnyCase, Title
from notifications.kinds import Kind
from notifications.outbox import override_tiers
from notifications.tiers import Tier


def _clean_time(text: str) -> str:
    """Times are kept as `07:30`, which sorts as the clock does."""
    try:
        return f"{datetime.strptime(text.strip(), '%H:%M'):%H:%M}"
    except ValueError:
        raise ValueError("Give hours and minutes, such as 07:30") from None


def _clean_time_or_off(text: str) -> str:
    return "off" if text.strip().lower() in ("", "off") else _clean_time(text)


TimeOfDay = Annotated[str, AfterValidator(_clean_time)]
# For a policy null means the default, so "off" needs a spelling of its own.
TimeOrOff = Annotated[str, AfterValidator(_clean_time_or_off)]
Weekday = Annotated[Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"], AnyCase]


class Notifications(Policy):
    name = "notifications"

    tiers: dict[Annotated[Kind, AnyCase], Annotated[Tier, AnyCase]] = Field(
        {}, description="By kind of event: immediate, digest or silent, in place of its usual tier."
    )
    day_starts: TimeOfDay = Field("08:00", description="Before this, messages arrive without a sound.")
    day_ends: TimeOfDay = Field("22:00", description="After this, messages arrive without a sound.")
    day_digest_minutes: Positive = Field(5, description="Minutes between digests by day.")
    night_digest_minutes: Positive = Field(30, description="Minutes between digests at night.")
    digest_burst: Positive = Field(20, description="Events that make a digest go at once.")
    max_alerts_per_minute: Positive = Field(5, description="Alerts beyond these are folded into one message.")

    def apply(self) -> None:
        override_tiers(self.tiers)

    def is_night(self) -> bool:
        now = f"{timezone.localtime(timezone=Locale.current().zone):%H:%M}"
        if self.day_starts < self.day_ends:
            return not self.day_starts <= now < self.day_ends
        return self.day_ends <= now < self.day_starts

    def digest_interval(self) -> timedelta:
        return timedelta(minutes=self.night_digest_minutes if self.is_night() else self.day_digest_minutes)


class Briefings(Policy):
    name = "briefings"

    morning: TimeOrOff = Field("07:30", description="When the morning briefing is written, or off.")
    evening: TimeOrOff = Field("18:00", description="When the evening briefing is written, or off.")
    weekly: TimeOrOff = Field("09:00", description="When the weekly briefing is written, or off.")
    weekly_on: Weekday = Field("monday", description="The day of the weekly briefing.")

    def cron_of(self, kind: str) -> str | None:
        if (at := getattr(self, kind)) == "off":
            return None
        hour, minute = map(int, at.split(":"))
        return f"{minute} {hour} * * {self.weekly_on[:3] if kind == 'weekly' else '*'}"


class Voice(Policy):
    name = "voice"

    enabled: bool = Field(True, description="Have the CEO reword digests, briefings, alerts and proposals.")
    model: Title = Field("haiku", description="The model that rewords them, at the CEO's provider.")
    timeout_seconds: Positive = Field(20, le=600, description="How long a rewording may take.")
