import sys
import threading
from datetime import timedelta
from itertools import pairwise

import psutil
import pytest
import time_machine
from django.utils import timezone

from agents.models import Run
from agents.runs.pause import resume_all, stop_all
from missioncontrol.actor import OPERATOR
from missions.models import Check
from missions.pipeline.workspace import clone_of
from missions.tasks.decisions import TaskChanges, cancel_task, edit_task, retry_task
from tests.factories import fresh, make_agent, make_project, make_task, set_limits

OWN_FILE = 'touch "task-$MISSIONCONTROL_TASK_ID"'


@pytest.fixture
def project(workers, repository):
    return make_project(repository)


def has_output(task):
    return Run.objects.filter(subject=task.subject, status="running", entries__kind="output").exists()


def test_tasks_start_by_priority_and_then_by_age(workers, project):
    make_agent(project, command=OWN_FILE)
    for title, priority in [("a1", "low"), ("b1", "medium"), ("c1", "urgent"), ("d1", "medium"), ("e1", "high")]:
        make_task(project, title, priority=priority)

    workers.drain()

    assert [run.attempt.task.title for run in Run.objects.order_by("pk")] == ["c1", "e1", "b1", "d1", "a1"]


def test_a_task_waits_for_its_dependency_and_starts_from_its_commit(workers, project):
    make_agent(project, command=OWN_FILE, max_concurrent_runs=2)
    first = make_task(project, "Groundwork")
    second = make_task(project, depends_on=[first.pk], priority="urgent")
    assert "Groundwork" in second.why_waiting

    workers.drain()

    assert second.attempts.get().base_commit == fresh(first).merged_commit


def test_a_task_whose_dependency_is_cancelled_says_so_and_goes_on_once_that_is_retried(workers, project):
    make_agent(project, command=OWN_FILE)
    first = make_task(project)
    second = make_task(project, depends_on=[first.pk])

    cancel_task(first.pk, by=OPERATOR)
    workers.drain()
    assert "which is cancelled" in fresh(second).why_waiting

    retry_task(first.pk, by=OPERATOR)
    workers.drain()
    assert fresh(second).status == "done"


def test_a_task_for_an_agent_whose_worker_is_off_stays_queued_and_holds_nobody_up(workers, project):
    off = make_agent(project, name="Miles", command=OWN_FILE, worker_enabled=False)
    on = make_agent(project, command=OWN_FILE)
    held, other = make_task(project, assignee=off.pk, priority="urgent"), make_task(project)

    workers.drain()
    assert (fresh(held).status, fresh(held).why_waiting) == ("queued", "Miles's worker is off.")
    assert fresh(other).status == "done"

    edit_task(held.pk, TaskChanges(assignee=on.pk), by=OPERATOR)
    workers.drain()
    assert fresh(held).status == "done"


@pytest.mark.parametrize(
    ("agent", "reason"),
    [({"role": "Code Reviewer", "command": "true"}, "takes tasks"), ({}, "has no model")],
)
def test_a_task_that_nobody_can_take_says_why(workers, project, agent, reason):
    make_agent(project, **agent)
    task = make_task(project)

    workers.drain()

    assert reason in fresh(task).why_waiting


def test_jobs_that_arrive_twice_and_a_sweep_at_the_same_moment_make_one_run(workers, project, repository):
    make_agent(project, command="echo once >> README.md", max_concurrent_runs=5)
    task = make_task(project)
    send = workers.send_task
    workers.pending += [("missions.jobs.sweep", ())] * 3

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("missioncontrol.celery.app.send_task", lambda *job, **_: (send(*job), send(*job)))
        workers.drain()

    assert (fresh(task).status, Run.objects.count()) == ("done", 1)
    assert repository.read("README.md") == "Hello\nonce\n"


def test_the_sweep_alone_carries_a_task_when_every_wake_up_is_lost(workers, project, monkeypatch):
    monkeypatch.setattr("missioncontrol.queue.transaction.on_commit", lambda *_, **__: None)
    make_agent(project, command=OWN_FILE)
    task = make_task(project)

    workers.until(lambda: fresh(task).status == "done", sweeping=True)


def test_the_concurrency_cap_holds_and_is_named(workers, project):
    set_limits(max_concurrent_runs=2)
    make_agent(project, command="echo up; sleep 600", max_concurrent_runs=5)
    tasks = [make_task(project) for _ in range(3)]

    workers.until(lambda: has_output(tasks[0]) and has_output(tasks[1]))

    assert Run.objects.count() == 2
    assert "max_concurrent_runs" in fresh(tasks[2]).why_waiting


def test_work_held_by_the_daily_run_cap_resumes_when_the_day_turns(workers, project):
    set_limits(max_daily_runs_per_agent=1)
    make_agent(project, command=OWN_FILE)
    _, held = make_task(project), make_task(project)
    workers.drain()
    workers.sweep()
    assert "max_daily_runs_per_agent" in fresh(held).why_waiting

    with time_machine.travel(timezone.now() + timedelta(days=1)):
        workers.sweep()

    assert fresh(held).status == "done"


@pytest.mark.parametrize("lacking", ["disk", "memory"])
def test_low_disk_or_memory_delays_dispatch_with_a_reason(workers, project, monkeypatch, lacking):
    make_agent(project, command=OWN_FILE)
    task = make_task(project)

    with monkeypatch.context() as patch:
        if lacking == "disk":
            full = psutil.disk_usage("/")._replace(free=1000)
            patch.setattr(psutil, "disk_usage", lambda _: full)
        else:
            full = psutil.virtual_memory()._replace(available=1000)
            patch.setattr(psutil, "virtual_memory", lambda: full)
        workers.drain()
    assert lacking in fresh(task).why_waiting

    workers.sweep()
    assert fresh(task).status == "done"


def test_cancelling_ends_the_run_and_a_retry_goes_on_with_its_work(workers, project, repository):
    make_agent(project, command="test -e half && exit; touch half; echo up; sleep 600")
    task = make_task(project)
    workers.until(lambda: has_output(task))

    cancel_task(task.pk, by=OPERATOR)
    workers.drain()
    assert (fresh(task).status, Run.objects.get().status) == ("cancelled", "cancelled")

    retry_task(task.pk, by=OPERATOR)
    workers.drain()
    assert repository.read("half") == ""


def test_stopping_everything_keeps_the_work_and_uses_no_attempt(workers, project):
    set_limits(max_attempts=1)
    make_agent(project, command="test -e half && exit; touch half; echo up; sleep 600")
    task = make_task(project)
    workers.until(lambda: has_output(task))

    stop_all(by=OPERATOR)
    workers.drain()
    assert fresh(task).status == "queued"
    assert "stopped" in fresh(task).why_waiting

    resume_all(by=OPERATOR)
    workers.drain()
    assert fresh(task).status == "done"


def test_checks_take_turns_when_the_host_has_one_place_for_them(workers, repository, monkeypatch):
    monkeypatch.setattr("missions.pipeline.workspace._check_places", threading.Semaphore(1))
    clock = f"{sys.executable} -c 'import time; print(time.time()); time.sleep(0.3); print(time.time())'"
    project = make_project(repository, check_command=clock, sandbox=False)
    make_agent(project, command=OWN_FILE, max_concurrent_runs=3)
    tasks = [make_task(project) for _ in range(3)]

    workers.drain()

    assert {fresh(task).status for task in tasks} == {"done"}
    spans = sorted([float(word) for word in check.output.split()] for check in Check.objects.all())
    assert len(spans) > 3 and all(ended <= started for (_, ended), (started, _) in pairwise(spans))


def test_tidying_removes_the_worktrees_that_a_burst_of_tasks_left(workers, project, monkeypatch):
    monkeypatch.setattr("missions.pipeline.sweep.KEPT_SLOTS", 1)
    make_agent(project, command="test -e half && exit; touch half; echo up; sleep 600", max_concurrent_runs=3)
    tasks = [make_task(project) for _ in range(3)]
    workers.until(lambda: all(map(has_output, tasks)))
    for task in tasks:
        cancel_task(task.pk, by=OPERATOR)
    workers.drain()
    slots = clone_of(project).folder / "slots"
    assert len(list(slots.glob("work-*/worktree"))) == 3

    workers.run("missions.jobs.tidy")

    assert len(list(slots.glob("work-*/worktree"))) == 1
    retry_task(tasks[-1].pk, by=OPERATOR)
    workers.drain()
    assert fresh(tasks[-1]).status == "done"
