"""Workers on this host that have let their leases run out. A sleeping process stands in for each."""

import signal
import subprocess
import threading
import uuid
from datetime import timedelta

import psutil
import pytest
from django.utils import timezone

from agents.models import Lease
from agents.runs import leases
from missions.pipeline.workspace import clone_of
from tests.factories import fresh, make_agent, make_task
from tests.missions.crashing import HANGS_AT_FIRST, lose_lease


@pytest.fixture
def start_worker(workers, monkeypatch):
    monkeypatch.setattr(leases, "THAW_SECONDS", 0.1)
    started = []

    def start(*, frozen, lease_left=-1, holding=()):
        started.append(worker := psutil.Popen(["sleep", "600"], pass_fds=holding, stdin=subprocess.DEVNULL))
        if frozen:
            worker.suspend()
            workers.until(lambda: worker.status() == psutil.STATUS_STOPPED)
        holder = {"host": leases.this_host(), "pid": worker.pid, "process_started": worker.create_time()}
        expires_at = timezone.now() + timedelta(seconds=lease_left)
        Lease.objects.create(id=uuid.uuid4(), name=str(worker.pid), expires_at=expires_at, pausable=True, **holder)
        return worker

    yield start
    for worker in started:
        if worker.is_running():
            worker.kill()
            worker.wait()


def test_a_task_goes_on_with_its_work_although_a_frozen_worker_had_its_worktree(
    workers, project, repository, start_worker
):
    make_agent(project, command=HANGS_AT_FIRST)
    task = make_task(project)
    lose_lease(workers)
    with clone_of(project).slot(task.attempts.get().slot) as slot:
        worker = start_worker(frozen=True, holding=[slot.lock_fd])

    workers.until(lambda: fresh(task).status == "done", sweeping=True)

    assert worker.wait() == -signal.SIGKILL
    assert repository.read("half.txt") == "half\n"


def test_a_worker_is_spared_if_it_is_only_late_thaws_in_time_or_still_has_its_lease(start_worker, monkeypatch):
    waiting = []
    monkeypatch.setattr(threading.Timer, "start", lambda timer: waiting.append(timer))
    late, thawing = start_worker(frozen=False), start_worker(frozen=True)
    leased, stranger = start_worker(frozen=True, lease_left=60), start_worker(frozen=True)
    Lease.objects.filter(pid=stranger.pid).update(process_started=stranger.create_time() - 60)  # Its id was reused.

    leases.remove_dead_leases()
    thawing.resume()
    (timer,) = waiting
    timer.run()

    assert Lease.objects.get().pid == leased.pid
    for worker in (late, thawing, leased, stranger):
        worker.terminate()
        worker.resume()
        assert worker.wait() == -signal.SIGTERM
