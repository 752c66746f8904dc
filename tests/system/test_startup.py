import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest

from missioncontrol import limits
from missioncontrol.home import Home
from missioncontrol.launcher.servers import running_servers
from missioncontrol.launcher.supervisor import is_alive
from tests.system.instance import free_port, wait_for

CHECKOUT = Path(__file__).parents[2]
root_only = pytest.mark.skipif(os.geteuid() != 0, reason="Only root has to disguise itself for PostgreSQL")


def failure_of(instance, *options):
    """Start, expecting one line and nothing left running."""
    result = instance.cli("up", "--port", instance.port, *options, check=False)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1), result.stderr
    assert instance.pids() == {}
    return result.stderr


def query(instance, sql):
    with psycopg.connect(instance.home.database_url()) as database:
        return database.execute(sql).fetchone()[0]


def break_worker_when(instance, flag):
    (instance.folder / "sitecustomize.py").write_text(
        "import os, sys\n"
        f"if sys.orig_argv[-1] == 'worker' and os.path.exists({str(flag)!r}):\n"
        "    print('the worker is broken')\n"
        "    os._exit(3)\n"
    )
    instance.environment["PYTHONPATH"] = str(instance.folder)


def answers(url, **options):
    try:
        return httpx.get(url, trust_env=False, **options).status_code
    except httpx.TransportError:
        return None


def test_health_is_public_and_says_no_more_than_ok(shared_instance):
    assert httpx.get(f"{shared_instance.url}/health", trust_env=False).json() == {"status": "ok"}


def test_the_ceo_is_hired_at_the_start(shared_instance):
    agents = shared_instance.get("/api/agents")["results"]

    assert [(each["name"], each["worker_enabled"]) for each in agents if each["role"] == "CEO"] == [
        ("Miles Carter", False)
    ]


def test_the_token_command_prints_the_token_alone(shared_instance):
    assert shared_instance.cli("token").stdout == f"{shared_instance.home.operator_token()}\n"


def test_static_files_are_served_without_a_collect_step(shared_instance):
    assert "body" in shared_instance.api.get("/static/admin/css/base.css").text


def test_a_second_instance_on_one_home_is_refused_and_the_first_goes_on(shared_instance):
    before = shared_instance.pids()

    second = shared_instance.cli("up", "--port", free_port(), check=False)

    assert second.returncode == 1
    assert re.fullmatch(f"Mission Control is already running in .*, at {shared_instance.url}.\n", second.stderr)
    assert shared_instance.pids() == before
    assert shared_instance.is_healthy()


def test_foreign_hosts_and_origins_and_huge_bodies_are_refused(shared_instance):
    api = shared_instance.api
    huge = b"x" * (limits.REQUEST_BYTES + 1)

    assert api.get("/health", headers={"Host": "other.example"}).status_code == 400
    assert api.get("/health", headers={"Origin": "http://other.example"}).status_code == 403
    assert api.post("/health", content=huge).status_code == 413
    assert api.post("/health", content=iter([huge])).status_code == 413


@pytest.mark.parametrize("part", ["web", "worker", "beat", "valkey", "postgres"])
def test_a_killed_part_is_replaced(shared_instance, part):
    before = shared_instance.pids()

    os.kill(before[part], signal.SIGKILL)

    wait_for(lambda: shared_instance.pids().get(part, before[part]) != before[part])
    wait_for(shared_instance.is_healthy)
    assert [name for name, pid in shared_instance.pids().items() if pid != before[name]] == [part]


def test_health_notices_a_stalled_scheduler_and_its_recovery(shared_instance):
    scheduler = psutil.Process(shared_instance.pids()["beat"])

    scheduler.suspend()
    try:
        wait_for(lambda: not shared_instance.is_healthy())
        assert shared_instance.api.get("/health").json() == {"status": "unavailable"}
    finally:
        scheduler.resume()

    wait_for(shared_instance.is_healthy)


def test_ctrl_c_stops_everything_and_the_next_start_does_not_migrate(instance):
    processes = instance.processes()
    (instance.home.logs / "release.log").unlink()

    instance.launcher.send_signal(signal.SIGINT)

    assert instance.launcher.wait(timeout=60) == 0
    assert not any(map(is_alive, processes))
    assert not instance.home.sockets.exists()
    assert "Warm shutdown" in instance.logs()
    instance.start()
    assert not (instance.home.logs / "release.log").exists()


def test_children_die_with_a_killed_launcher_and_survivors_go_at_the_next_start(instance):
    query(instance, "INSERT INTO auth_group (name) VALUES ('kept') RETURNING id")
    processes = instance.processes()
    instance.launcher.kill()
    wait_for(lambda: not any(map(is_alive, processes)))

    instance.start()
    for process in instance.processes():
        if process.cmdline()[:1] == ["/bin/sh"]:
            process.kill()
    survivors = instance.processes()
    instance.launcher.kill()
    instance.launcher.wait()
    instance.start()

    assert not any(map(is_alive, survivors))
    assert query(instance, "SELECT name FROM auth_group") == "kept"


@pytest.mark.parametrize("option", ["--port", "--flower-port"])
def test_a_taken_port_is_one_line(new_instance, option):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]

        line = failure_of(new_instance, "--flower", option, port)

    assert line == f"Cannot listen on port {port}: address already in use. Choose another with {option}.\n"


def test_a_crash_loop_is_given_up_and_a_crash_at_start_is_not_retried(new_instance):
    flag = new_instance.folder / "broken"
    break_worker_when(new_instance, flag)
    new_instance.start()
    processes = new_instance.processes()

    flag.touch()
    os.kill(new_instance.pids()["worker"], signal.SIGKILL)

    assert new_instance.launcher.wait(timeout=90) == 1
    assert "Gave up after 5 crashes in a row: worker exited with status 3" in new_instance.output()
    assert not any(map(is_alive, processes))
    assert failure_of(new_instance).startswith("worker exited with status 3: the worker is broken")


def test_a_database_that_is_still_recovering_is_waited_for(new_instance):
    folder = new_instance.home.path / "database"
    with running_servers(new_instance.home, durable=False):
        query(new_instance, "SELECT 1")
    (folder / "standby.signal").touch()
    (folder / "postgresql.auto.conf").write_text("hot_standby = off\n")

    new_instance.launch()
    wait_for(lambda: "Waiting for the database" in new_instance.output())
    (folder / "promote").touch()
    os.kill(new_instance.pids()["postgres"], signal.SIGUSR1)

    wait_for(lambda: "is running at" in new_instance.output())


def test_a_missing_database_is_reported_with_the_newest_backup(new_instance):
    home = new_instance.home
    with running_servers(home, durable=False):
        pass
    shutil.rmtree(home.path / "database")
    for age, name in enumerate(["newest.tar", "older.tar"]):
        (home.backups / name).touch()
        os.utime(home.backups / name, (1000 - age, 1000 - age))

    line = failure_of(new_instance)

    assert "`missioncontrol restore`" in line
    assert str(home.backups / "newest.tar") in line
    assert not (home.path / "database").exists()


@pytest.mark.parametrize("variable", ["DATABASE_URL", "REDIS_URL"])
def test_a_malformed_server_address_is_one_line_without_its_password(new_instance, variable):
    new_instance.environment[variable] = "what://user:hunter2@/"

    line = failure_of(new_instance)

    assert variable in line
    assert "hunter2" not in line


@root_only
def test_it_starts_as_root_without_user_namespaces_or_a_locale(new_instance):
    (new_instance.folder / "unshare").symlink_to(shutil.which("false"))
    new_instance.environment |= {"PATH": f"{new_instance.folder}:{os.environ['PATH']}", "LC_ALL": "xx_XX.UTF-8"}

    new_instance.start()

    assert psutil.Process(new_instance.pids()["postgres"]).uids().effective != 0
    assert query(new_instance, "SELECT lower('ÄÖ')") == "äö"


def test_it_starts_as_a_normal_user_with_flower_behind_a_password(new_instance):
    as_normal_user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    if os.geteuid() == 0:
        if subprocess.run([*as_normal_user, "true"]).returncode:
            pytest.skip("Root cannot pass for a normal user without user namespaces")
        new_instance.command[:0] = as_normal_user
    port = free_port()
    flower = f"http://127.0.0.1:{port}/tasks"

    new_instance.start("--flower", "--flower-port", str(port))

    assert wait_for(lambda: answers(flower)) == 401
    assert answers(flower, auth=("operator", "guess")) == 401
    assert answers(flower, auth=("operator", new_instance.home.secret("flower"))) == 200
    assert new_instance.home.secret("valkey") not in new_instance.logs()
    with new_instance.browser() as browser:
        assert f'href="http://127.0.0.1:{port}"' in browser.get("/admin/").text


def test_external_servers_serve_the_launcher_and_the_procfile(new_instance, tmp_path):
    elsewhere = Home(tmp_path / "servers")
    new_instance.environment |= {"DATABASE_URL": elsewhere.database_url(), "REDIS_URL": elsewhere.redis_url()}
    environment = new_instance.environment | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    honcho = [sys.executable, "-m", "honcho", "--env", os.devnull, "--app-root", CHECKOUT, "start"]

    with running_servers(elsewhere, durable=False):
        subprocess.run([*honcho, "release"], env=environment, cwd=CHECKOUT, check=True)
        roles = ["--port", str(new_instance.port), "web", "worker", "beat"]
        with subprocess.Popen([*honcho, *roles], env=environment, cwd=CHECKOUT) as procfile:
            try:
                wait_for(new_instance.is_healthy)
            finally:
                procfile.terminate()

        new_instance.start()
        assert set(new_instance.pids()) == {"launcher", "web", "worker", "beat"}
        assert new_instance.stop() == 0
