import os
import shutil
from datetime import timedelta
from zipfile import ZipFile

import pytest
import time_machine
from django.conf import settings
from django.utils import timezone

from agents.models import Packet, RecoveryCase, Run
from missioncontrol.backups.creating import list_backups
from missions.housekeeping import PRUNED, back_up_when_due, prune_old_records
from notifications.models import Event
from tests.factories import fresh, make_agent, make_project, make_provider, make_task
from tests.fakes.model_server import call


def days_later(days):
    return time_machine.travel(timezone.now() + timedelta(days=days))


def test_retention_keeps_costs_and_whatever_is_still_open(api, workers, repository, model_server):
    provider = make_provider(model_server, prices={"fake-model": {"input": 3, "output": 15}})
    project = make_project(repository, review="human", check_command="echo all is well")
    make_agent(project, provider=provider, model="fake-model")
    tasks = []
    for name in ("done", "open", "case"):
        model_server.script(call("write_file", path=name, content="x"), call("submit", summary="Wrote it."))
        tasks.append(make_task(project))
        workers.drain()
    done, still_open, with_case = tasks
    for task in (done, with_case):
        api.post(f"/api/tasks/{task.pk}/approve")
    workers.drain()
    RecoveryCase.objects.create(subject=with_case.subject, run=with_case.attempts.get().run)
    runs, events = api.get("/api/runs"), Event.objects.count()

    with days_later(89):
        prune_old_records()
    assert Packet.objects.count() == 3
    with days_later(91):
        prune_old_records()
    assert {packet.run.subject for packet in Packet.objects.all()} == {still_open.subject, with_case.subject}
    assert [entry.text for entry in Run.objects.get(subject=done.subject).entries.all()] == [PRUNED]
    assert {check.output for check in done.checks.all()} == {PRUNED}
    assert still_open.checks.get().output == "all is well\n"
    assert Event.objects.count() == events
    with days_later(366):
        prune_old_records()

    assert set(Event.objects.values_list("task_id", flat=True)) == {still_open.pk}
    assert api.get("/api/runs") == runs
    assert sum(fresh(task).cost_usd for task in tasks) == model_server.dollars(3, 15) > 0


@pytest.fixture
def home(db):
    yield settings.HOME
    shutil.rmtree(settings.HOME.backups)


def test_one_backup_a_day_is_made_and_only_daily_ones_are_rotated(api, home):
    api.patch("/api/policies/retention", daily_backups=2)
    (manual := home.backups / "manual-20200101.zip").touch()
    made = []
    for day in (1, 1.5, 2, 3):
        with days_later(day):
            back_up_when_due()
            if (newest := list_backups(home, "daily")[0]) not in made:
                os.utime(newest, (timezone.now().timestamp(),) * 2)  # The file system's clock does not travel.
                made.append(newest)

    assert len(made) == 3
    assert set(home.backups.iterdir()) == {manual, *made[1:]}
    with ZipFile(made[-1]) as archive:
        assert archive.read("database.dump").startswith(b"PGDMP")


def test_a_failing_backup_is_reported_once_a_day_and_removes_no_older_one(api, home):
    api.patch("/api/policies/retention", daily_backups=1)
    older = [home.backups / f"daily-2020010{day}.zip" for day in (2, 1)]
    for file in older:
        file.touch()
    (home.backups / ".backup.draft").mkdir()

    with days_later(2):
        back_up_when_due()
        back_up_when_due()

    assert ".backup.draft" in Event.objects.get(kind="backup_failed").summary
    assert list_backups(home, "daily") == older
