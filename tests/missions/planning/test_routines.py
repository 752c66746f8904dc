from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import time_machine

from missioncontrol.celery import app
from missions.models import Mission, Routine, Task
from missions.planning.routines import run_due_routines
from missions.planning.schedule import last_due
from notifications.models import Event
from tests.factories import make_agent, make_task

CLOCK_CHANGES = [
    ("Europe/Berlin", "2027-03-27"),
    ("Europe/Berlin", "2027-10-30"),
    ("America/New_York", "2027-03-13"),
    ("America/New_York", "2027-11-06"),
    ("Australia/Lord_Howe", "2027-10-02"),
    ("America/Santiago", "2027-09-04"),
]


@pytest.mark.parametrize("cron", ["30 7 * * *", "30 2 * * *", "30 1 * * *", "15 0 * * *"])
@pytest.mark.parametrize(("zone", "day_before"), CLOCK_CHANGES)
@pytest.mark.parametrize("restarts", [False, True])
def test_a_daily_time_is_due_once_per_local_date_across_clock_changes(cron, zone, day_before, restarts):
    zone = ZoneInfo(zone)
    after = start = datetime.fromisoformat(day_before).replace(tzinfo=zone).astimezone(UTC)
    dates = []
    for tick in range(1, 70 * 6):
        now = start + timedelta(minutes=10 * tick)
        due = last_due(cron, after, now, zone)
        dates += [due.astimezone(zone).date()] if due else []
        after = now if due or restarts else after

    assert dates == [start.astimezone(zone).date() + timedelta(days=day) for day in range(3)]


@pytest.fixture
def add(api, project):
    def add_routine(cron="0 9 * * *", operation="create_task", **arguments):
        arguments = {"project": project.pk, "title": "Update dependencies"} | arguments
        return api.send("post", "/api/routines", name="Upkeep", cron=cron, operation=operation, arguments=arguments)

    return add_routine


def come_due(days=1):
    Routine.objects.update(due_after=datetime.now(UTC) - timedelta(days=days))
    run_due_routines()


def test_a_routine_runs_in_the_operators_time_zone(api, add):
    api.patch("/api/policies/locale", time_zone="Asia/Tokyo")
    with time_machine.travel(datetime(2030, 1, 1, 12, tzinfo=UTC)):
        assert add().json()["next_run_at"] == "2030-01-02T00:00:00Z"

    for moment, tasks in [(datetime(2030, 1, 1, 23, 59, tzinfo=UTC), 0), (datetime(2030, 1, 2, tzinfo=UTC), 1)]:
        with time_machine.travel(moment):
            run_due_routines()
        assert Task.objects.count() == tasks


def test_a_week_of_missed_times_is_caught_up_once_however_many_workers_look(add):
    add()
    Routine.objects.update(due_after=datetime.now(UTC) - timedelta(days=7))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: app.tasks["missions.jobs.keep_schedules"].run(), range(4)))

    assert list(Event.objects.filter(kind__in=["routine_ran", "routine_skipped"]).values_list("kind")) == [
        ("routine_ran",)
    ]


@pytest.mark.parametrize(("operation", "model"), [("create_task", Task), ("propose_mission", Mission)])
def test_a_repeat_waits_for_its_predecessor_and_is_no_duplicate_of_it(api, add, operation, model):
    add(operation=operation)
    come_due()
    path = f"/api/{model._meta.verbose_name_plural}/{model.objects.get().pk}"
    api.patch(path, title="Renamed")
    come_due()
    assert Routine.objects.get().last_result.startswith("Skipped")

    api.patch(path, title="Update dependencies")
    api.post(f"{path}/cancel")
    come_due()

    assert model.objects.count() == 2


def test_a_routine_does_not_double_the_same_work_from_elsewhere(api, add, project):
    make_task(project, "Upgrade the dependencies")

    answer = api.send("post", f"/api/routines/{add().json()['id']}/run")

    assert (answer.status_code, Task.objects.count()) == (409, 1)


def test_a_refusal_is_recorded_once_and_holds_up_no_other_routine(add, project):
    add(assignee=make_agent().pk)
    add(title="Something else")

    come_due()
    run_due_routines()

    assert "is not assigned" in Event.objects.get(kind="routine_failed").summary
    assert Task.objects.get().title == "Something else"


def test_times_that_passed_while_it_was_off_are_not_caught_up(api, add):
    path = f"/api/routines/{add().json()['id']}"
    assert api.patch(path, enabled=False)["next_run_at"] is None
    come_due(days=3)
    api.patch(path, enabled=True)

    run_due_routines()

    assert not Task.objects.exists()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"cron": "every day"}, "cron: Give minute"),
        ({"cron": "* * * * * *"}, "cron: Give minute"),
        ({"cron": "0 25 * * *"}, "Bad hour"),
        ({"cron": "0 0 30 2 *"}, "Bad day-of-month"),
        ({"operation": "submit"}, "operation: Give one of"),
        ({"project": None}, "arguments.project"),
        ({"titel": "Oops"}, "arguments.titel"),
    ],
)
def test_a_mistake_is_refused_when_the_routine_is_saved(add, fields, cause):
    answer = add(**fields)

    assert answer.status_code == 400
    assert cause in answer.json()["detail"]
