from datetime import timedelta

import pytest

from agents.runs import hosts
from agents.runs.leases import this_host
from missioncontrol.celery import app
from missioncontrol.home import Home
from missions.git.command import SETTINGS


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    """Only a power cut would miss the flushes to disk, and a job that is sent again too early does no harm."""
    monkeypatch.setattr("os.fsync", lambda _: None)
    monkeypatch.setitem(SETTINGS, "core.fsync", "none")
    monkeypatch.setattr("missions.pipeline.sweep.LOST_AFTER", timedelta(seconds=0.1))


@pytest.fixture
def become(workers, settings, tmp_path, monkeypatch):
    """Makes this process the named host. Jobs for another host's queue wait until it is that one."""
    parked, send = [], workers.send_task

    def send_task(name, args=(), queue=None, **_):
        send(name, args) if queue in (None, hosts.queue_of(this_host())) else parked.append((name, args, queue))

    def switch(name, *, main=None):
        settings.HOME, settings.JOINED = Home(tmp_path / name), not (name == "main" if main is None else main)
        this_host.cache_clear()
        hosts.report_presence()
        for name, args, queue in [parked.pop() for _ in list(parked)]:
            send_task(name, args, queue)

    monkeypatch.setattr(app, "send_task", send_task)
    settings.SEVERAL_HOSTS = True
    switch.parked = parked
    switch("main")
    yield switch
    workers.shut_down()
    this_host.cache_clear()
