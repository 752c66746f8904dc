import http.server
import threading

import pytest

from missioncontrol import health
from missioncontrol.heartbeats import record_heartbeat
from missioncontrol.home import Home
from missioncontrol.launcher import probe
from missioncontrol.launcher.supervisor import LaunchFailed, Supervisor, kill_processes, recorded_children

pytestmark = pytest.mark.django_db


def failing_parts():
    return [part.name for part in health.parts() if not part.ok]


def test_work_can_run_once_a_worker_and_the_scheduler_have_shown_life(rf):
    record_heartbeat("worker")
    assert failing_parts() == ["scheduler"]
    assert health.health_view(rf.get("/health")).status_code == 503

    record_heartbeat("scheduler")
    assert health.health_view(rf.get("/health")).status_code == 200


def test_a_dead_database_is_named_until_it_is_back(servers):
    kill_processes(reversed([postgres := recorded_children(servers.home)["postgres"], *postgres.children()]))
    assert "database" in failing_parts()

    servers.wait_until(lambda: "database" not in failing_parts())


@pytest.mark.parametrize(("status", "cause"), [(500, "/health answered 500"), (503, "no sign of life from the worker")])
def test_a_failed_self_probe_names_its_cause(monkeypatch, status, cause):
    class Unwell(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    monkeypatch.setattr(probe, "PATIENCE_SECONDS", 0)
    with http.server.HTTPServer(("127.0.0.1", 0), Unwell) as server:
        threading.Thread(target=server.handle_request).start()

        with pytest.raises(LaunchFailed, match=cause):
            probe.wait_until_healthy(Supervisor(Home.current()), server.server_port)
