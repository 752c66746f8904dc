import base64
import json
import signal

import pytest
from django.db import transaction

from missioncontrol import queue
from missioncontrol.heartbeats import redis_client
from missioncontrol.launcher.supervisor import kill_processes, recorded_children

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def forget_pause(monkeypatch):
    monkeypatch.setattr(queue, "_paused_until", 0.0)


def queued_jobs():
    messages = [json.loads(message) for message in reversed(redis_client().lrange("celery", 0, -1))]
    return [(message["headers"]["task"], *json.loads(base64.b64decode(message["body"]))[0]) for message in messages]


def test_a_job_is_sent_only_when_its_transaction_commits():
    with transaction.atomic():
        queue.enqueue_on_commit("jobs.kept", 7)
        with pytest.raises(ZeroDivisionError), transaction.atomic():
            queue.enqueue_on_commit("jobs.undone")
            raise ZeroDivisionError
        assert queued_jobs() == []

    assert queued_jobs() == [("jobs.kept", 7)]


def test_a_job_is_dropped_while_redis_is_down_and_sent_once_it_is_back(servers, caplog):
    queue.enqueue("jobs.before")
    kill_processes([recorded_children(servers.home)["valkey"]])
    (servers.home.sockets / "valkey.sock").unlink()

    queue.enqueue("jobs.during")
    servers.wait_until((servers.home.sockets / "valkey.sock").exists)
    queue._paused_until = 0.0
    queue.enqueue("jobs.after")

    assert "Left jobs.during to the sweep" in caplog.text
    assert queued_jobs() == [("jobs.after",)]


def test_only_the_first_caller_waits_for_a_redis_that_hangs(servers, caplog):
    valkey = recorded_children(servers.home)["valkey"]
    valkey.send_signal(signal.SIGSTOP)
    try:
        for number in range(20):
            queue.enqueue("jobs.any", number)
    finally:
        valkey.send_signal(signal.SIGCONT)

    assert caplog.text.count("to the sweep") == 1
