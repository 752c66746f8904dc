import threading
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from agents.sandbox.serving import ServiceFailed, serving
from agents.services import read_services
from tests.system.instance import wait_for

WEB = {
    "name": "web",
    "command": 'exec python -S -m http.server --bind 127.0.0.1 "$PORT"',
    "ready": 'curl -fs "http://127.0.0.1:$PORT"',
    "variables": {"WEB_URL": "http://127.0.0.1:$PORT/"},
}


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("data home")


@pytest.fixture
def serve(sandbox, tmp_path, shared_home, monkeypatch):
    monkeypatch.setenv("MISSIONCONTROL_HOME", str(shared_home))  # So that initdb runs once for each backend.

    def start(*declared, folder="services", **changes):
        return serving(replace(sandbox, **changes), read_services(declared), tmp_path / folder, threading.Event())

    return start


def output(sandbox, command):
    result = sandbox.run(command, timeout=60)
    assert result.ok, result.output
    return result.output.strip()


def processes_in(folder):
    running = (process.info for process in psutil.process_iter(["name", "cwd"]))
    return {info["name"] for info in running if Path(info["cwd"] or "/").is_relative_to(folder)}


@pytest.mark.parametrize("network", [False, True])
def test_data_lasts_between_commands_and_is_not_shared_with_a_parallel_run(serve, tmp_path, network):
    with ExitStack() as runs:
        first, second = (runs.enter_context(serve("postgresql", "redis", folder=n, network=network)) for n in "ab")
        output(first, 'psql "$DATABASE_URL" -c "CREATE TABLE mine ()" && redis-cli -u "$REDIS_URL" set mine 1')
        count = """psql -Atc "SELECT count(*) FROM pg_tables WHERE tablename = 'mine'"
            redis-cli --no-auth-warning -u "$REDIS_URL" exists mine"""

        assert output(first, count).split() == ["1", "1"]
        assert output(second, count).split() == ["0", "0"]
        assert not second.run(f"psql -p {first.neighbours.env['PGPORT']} -c ''", timeout=60).ok
        assert "postgres" in processes_in(tmp_path)

    assert processes_in(tmp_path) == set()
    assert list(first.worktree.iterdir()) == []


def test_any_command_can_be_a_service_that_reads_the_worktree_and_cannot_write_it(serve, sandbox):
    (sandbox.worktree / "page").write_text("Hello")

    with serve(WEB | {"command": f"touch litter; {WEB['command']}"}) as served:
        assert output(served, 'curl -fs "$WEB_URL"page; ls') == "Hellopage"


def test_services_give_a_command_without_the_network_no_way_to_the_hosts_servers(serve, model_server):
    with serve(WEB) as served:
        assert served.run(f"curl -s {model_server.provider()['base_url']}", timeout=60).exit_code == 7


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"command": "echo No licence; exit 3"}, r"(?s)web ended with status 3 before it was ready.*No licence"),
        ({"ready": "echo Not yet; false", "timeout_seconds": 1}, r"web was not ready within 1 s.*Not yet"),
    ],
)
def test_a_service_that_does_not_start_says_why(serve, changes, complaint):
    with pytest.raises(ServiceFailed, match=complaint), serve(WEB | changes):
        pass


@pytest.mark.parametrize(("backend", "enabled"), [("landlock", True), ("landlock", False)], indirect=["backend"])
def test_postgresql_leaves_no_shared_memory_on_the_host_even_with_the_sandbox_off(serve, enabled):
    def segments():
        return [line.split()[1] for line in Path("/proc/sysvipc/shm").read_text().splitlines()]

    with serve("postgresql", enabled=enabled) as served:
        segment = output(served, """psql -Atc "SELECT pg_read_file('postmaster.pid')" | sed -n 7p""").split()[1]
        assert segment in segments()

    wait_for(lambda: segment not in segments(), timeout=10)
