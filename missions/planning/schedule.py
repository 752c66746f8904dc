"""When something on a cron schedule is due, in the operator's time zone.

The caller stores one instant, `after`: whenever `last_due` answers, it acts and sets `after` to now in the same
transaction. That gives once per due time across restarts, and one catch-up however many were missed. A time of day
that the clock skips is due when the clock has jumped, and one that it repeats is due the first time.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

SHORTHANDS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


def clean_cron(text: str) -> str:
    """The five fields, or a ValueError that says what is wrong. Fits a pydantic AfterValidator."""
    cron = " ".join(SHORTHANDS.get(text.strip().lower(), text).split())
    advice = "Give minute, hour, day, month and weekday, as in `30 7 * * mon-fri`"
    if len(cron.split()) != 5:
        raise ValueError(advice)
    try:
        next(CronSim(cron, datetime.now(UTC)))
    except CronSimError as error:
        raise ValueError(f"{error}. {advice}") from None
    except StopIteration:
        raise ValueError("That day never comes") from None
    return cron


def next_due(cron: str, after: datetime, zone: ZoneInfo) -> datetime:
    return next(_due_times(cron, after, zone))


def last_due(cron: str, after: datetime, now: datetime, zone: ZoneInfo) -> datetime | None:
    """The latest due time that is later than `after` and not later than `now`."""
    latest = None
    for due in _due_times(cron, after, zone):
        if due > now:
            break
        latest = due
    return latest


def _due_times(cron: str, after: datetime, zone: ZoneInfo) -> Iterator[datetime]:
    # In UTC, because times of one zone compare by the wall clock, which cannot tell a repeated hour from the first.
    times = (due.astimezone(UTC) for due in CronSim(cron, after.astimezone(zone)))
    return (due for due in times if due > after)
