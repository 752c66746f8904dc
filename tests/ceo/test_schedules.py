from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import time_machine

from agents.policies import Locale, change_policy
from ceo.jobs import keep_time
from ceo.models import Briefing, TelegramLink, TelegramMessage
from ceo.preferences import Briefings
from missioncontrol.actor import OPERATOR
from notifications import outbox
from notifications.events import record_event
from notifications.kinds import Kind
from tests.factories import make_project

ZONE = ZoneInfo("America/New_York")


@pytest.fixture(autouse=True)
def _new_york(workers, repository):
    make_project(repository)
    change_policy(Locale, {"time_zone": ZONE.key}, by=OPERATOR)
    change_policy(Briefings, {"evening": "", "weekly": ""}, by=OPERATOR)


def tick(moment):
    with time_machine.travel(moment.astimezone(UTC), tick=False):
        keep_time.run()


def written():
    return [
        f"{at.astimezone(ZONE):%d %H:%M}" for at in Briefing.objects.order_by("pk").values_list("created_at", flat=True)
    ]


@pytest.mark.parametrize(
    ("start", "at", "expected"),
    [
        ((2027, 3, 13), "07:30", ["13 07:30", "14 07:30", "15 07:30"]),
        ((2027, 3, 13), "02:30", ["13 02:30", "14 03:00", "15 02:30"]),
        ((2027, 3, 13), "01:30", ["13 01:30", "14 01:30", "15 01:30"]),
        ((2027, 11, 6), "07:30", ["06 07:30", "07 07:30", "08 07:30"]),
        ((2027, 11, 6), "02:30", ["06 02:30", "07 02:30", "08 02:30"]),
        ((2027, 11, 6), "01:30", ["06 01:30", "07 01:30", "08 01:30"]),
    ],
)
def test_a_briefing_comes_once_per_local_date_across_both_clock_changes(start, at, expected):
    change_policy(Briefings, {"morning": at}, by=OPERATOR)
    midnight = datetime(*start, tzinfo=ZONE).astimezone(UTC)

    for half_hours in range(2 * 58):
        if (moment := midnight + timedelta(minutes=30 * half_hours)).astimezone(ZONE).hour < 9:
            tick(moment)

    assert written() == expected


def test_moving_a_briefing_to_a_later_time_brings_no_second_one_that_day():
    for hour in (6, 8):
        tick(datetime(2027, 2, 1, hour, tzinfo=ZONE))

    change_policy(Briefings, {"morning": "09:00"}, by=OPERATOR)
    for day, hour in ((1, 15), (2, 8), (2, 9)):
        tick(datetime(2027, 2, day, hour, tzinfo=ZONE))

    assert written() == ["01 08:00", "02 09:00"]


def test_missed_briefings_are_caught_up_once_and_one_still_unsent_is_replaced(api):
    TelegramLink.objects.create(pk=1, chat_id=1)
    change_policy(Briefings, {"weekly": "09:00", "weekly_on": "Friday"}, by=OPERATOR)

    for day, hour in ((1, 6), (5, 8), (5, 8), (5, 9), (6, 8)):
        tick(datetime(2027, 2, day, hour, tzinfo=ZONE))

    assert written() == ["05 08:00", "05 09:00", "06 08:00"]
    assert [row["kind"] for row in api.get("/api/briefings")["results"]] == ["morning", "weekly", "morning"]
    assert list(TelegramMessage.objects.order_by("pk").values_list("status", flat=True)) == [
        "dropped",
        *["pending"] * 2,
    ]


@pytest.mark.parametrize(("hour", "minutes"), [(8, 5), (21, 5), (22, 30), (3, 30)])
def test_the_digest_goes_every_5_minutes_by_day_and_every_30_at_night(hour, minutes):
    outbox.open_outbox({})
    start = datetime(2027, 2, 1, hour, tzinfo=ZONE)
    with time_machine.travel((start + timedelta(minutes=1)).astimezone(UTC)):
        record_event(Kind.TASK_COMPLETED, "Landed.")

    tick(start + timedelta(minutes=minutes, seconds=-1))
    assert not TelegramMessage.objects.exists()
    tick(start + timedelta(minutes=minutes))
    TelegramMessage.objects.update(status="sent")
    tick(start + timedelta(minutes=minutes * 2))

    assert list(TelegramMessage.objects.values_list("text", "silent")) == [("Digest\n• Landed.", minutes == 30)]


def test_with_nothing_due_the_job_only_looks(django_assert_max_num_queries):
    keep_time.run()
    with django_assert_max_num_queries(4):
        keep_time.run()
