"""The CLI, over HTTP to a server in this process."""

import json
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from django.conf import settings
from typer.testing import CliRunner

from agents.models import Agent, Project, Provider
from missioncontrol.cli import COMMANDS, following, main
from missioncontrol.home import Home
from missions.models import Task
from tests.factories import fresh, make_agent, make_project, make_provider, make_task, set_limits
from tests.fakes.model_server import call, calls
from tests.repositories import Repository
from tests.system.instance import free_port

pytestmark = pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")  # This server is WSGI.


def run(*arguments, status=0, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def cli(live_server, workers, monkeypatch):
    monkeypatch.setenv("MISSIONCONTROL_URL", live_server.url)
    monkeypatch.setenv("MISSIONCONTROL_TOKEN", settings.HOME.operator_token())
    monkeypatch.setattr(following, "LONGEST_PAUSE", 0.05)
    workers.start()
    return run


def test_two_commands_land_a_reviewed_change(cli, repository, model_server, monkeypatch):
    make_provider(model_server)
    model_server.script(
        calls(call("write_file", path="a.txt", content="a\n"), text="Writing \x1b]0;title\x07[bold]it."),
        call("submit", summary="Wrote it."),
        call("verdict", approved=True, notes="Looks right."),
    )
    monkeypatch.chdir(repository.path)

    added = cli("project", "add", ".", "--check", "sh check.sh").output
    followed = cli("task", "add", "Add a file", "--follow").output

    assert f"Landing a task moves main in {repository.path}." in added
    assert "Builder, Reviewer" in added and "its checks pass" in added and "no provider" not in added
    story = [r"Writing \x1b]0;title\x07[bold]it.", "> write_file", "`sh check.sh` passed", "> verdict", "Looks right."]
    places = [followed.index(part) for part in [*story, f"landed as {repository.tip()[:12]}. It cost $0.0"]]
    assert places == sorted(places)


def test_adding_a_url_says_that_landing_pushes_and_reports_a_failed_dry_run(cli, repository):
    output = cli("project", "add", f"file://{repository.path}", "--check", "echo broken; false", status=1).output

    assert "Landing a task pushes to main" in output and "There is no provider yet" in output
    assert "broken" in output and "The dry run failed" in output
    assert "its checks pass" in cli("project", "edit", "REPO", "--check", "true").output


def test_work_is_tried_in_a_copy_then_approved_and_reverted(cli, repository, tmp_path):
    make_agent(make_project(repository, review="human"), command="echo hi > greeting.txt")
    before = repository.git("for-each-ref"), repository.git("config", "--local", "--list")

    task = json.loads(cli("task", "add", "Greet", "--follow", "--json", status=3).stdout)["id"]
    assert "+hi" in cli("task", "diff", task).output
    assert cli("task", "checkout", task, tmp_path / "copy").stdout == f"{tmp_path / 'copy'}\n"
    assert (tmp_path / "copy/greeting.txt").read_text() == "hi\n"
    assert "already exists" in cli("task", "checkout", task, tmp_path / "copy", status=1).output
    assert (repository.git("for-each-ref"), repository.git("config", "--local", "--list")) == before

    landing = cli("task", "approve", task, "-m", "Good.", "--follow").output
    assert "was approved" in landing and "was started" not in landing
    assert "the operator: approved" in cli("task", "show", task).output
    cli("task", "revert", task, "--follow")
    assert not (repository.path / "greeting.txt").exists()


def test_following_a_failure_shows_the_checks_output_and_exits_with_1(cli, repository):
    set_limits(max_attempts=1)
    make_agent(make_project(repository, check_command="expr 40 + 2; false"), command="touch a")

    output = cli("task", "add", "Break it", "-f", status=1).output

    assert "\n    42\n" in output and "is failed" in output


def test_ctrl_c_only_stops_following(cli, repository, monkeypatch):
    task = make_task(make_project(repository))

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(following.Follower, "_show_state", interrupt)

    assert "goes on" in cli("task", "follow", task.pk, status=130).output
    assert fresh(task).status == "queued"


def test_the_project_is_the_one_around_the_current_folder(cli, repository, tmp_path, monkeypatch):
    make_project(Repository.create(tmp_path / "other", {"a": "a"}), name="other")
    project = make_project(repository, name="shop")
    assert "--project: other, shop" in cli("task", "add", "Fix", status=1).output
    (repository.path / "deep").mkdir()
    monkeypatch.chdir(repository.path / "deep")

    cli("task", "add", "Fix", "-d", "-", "--priority", "URGENT", input="From a pipe.")

    assert Task.objects.values_list("project", "description", "priority").get() == (
        project.pk,
        "From a pipe.",
        "urgent",
    )


def test_the_team_is_managed_by_name_with_keys_from_standard_input(cli, repository, model_server):
    make_project(repository, name="shop")
    cli("provider", "add", "anthropic", "--base-url", model_server.url, input=f"{model_server.api_key}\n")
    cli("agent", "add", "Tony", "-p", "SHOP", "--provider", "anthropic", "--set", "max_daily_usd=2.5")

    assert Provider.objects.get().api_key == model_server.api_key
    assert "It serves" in cli("provider", "test", "anthropic").output
    assert "$2.50" in cli("agent", "show", "tony").output
    assert "agents refer to it" in cli("provider", "remove", "anthropic", status=1).output
    assert "There are: Tony." in cli("agent", "edit", "Toni", "--role", "x", status=1).output
    cli("agent", "remove", "Tony")
    cli("project", "remove", "shop")
    assert not Agent.objects.exists() and not Project.objects.exists()


def test_a_policy_is_changed_and_a_bad_value_is_named(cli):
    cli("policy", "set", "execution_limits", "max_daily_usd=25", "max_attempts=5")

    assert json.loads(cli("policy", "show", "--json").stdout)["execution_limits"]["max_attempts"] == 5
    assert cli("policy", "set", "execution_limits", "max_attempts=0", status=1).output.startswith("max_attempts: ")


def test_an_agents_request_waits_for_the_operator(cli, repository):
    make_agent(make_project(repository), name="Tony", worker_enabled=False, permissions={"administer": "requestable"})
    task = make_task(Project.objects.get())
    as_agent = {"MISSIONCONTROL_TOKEN": cli("agent", "token", "Tony").stdout.strip()}

    request = json.loads(cli("task", "cancel", task.pk, "--json", env=as_agent).stdout)["admin_request"]

    assert "Tony asks to cancel_task" in cli("request", "list").output
    cli("request", "approve", request)
    assert fresh(task).status == "cancelled"


def test_status_names_the_part_at_fault_and_says_when_all_is_stopped(cli):
    cli("stop")
    output = cli("status", status=1).output
    cli("resume")

    assert "ok    database" in output and "FAIL  worker" in output and "Stopped" in output
    assert not json.loads(cli("status", "--json", status=1).stdout)["stopped"]


def test_doctor_tries_what_it_can_while_the_instance_is_down(model_server, tmp_path):
    environment = {"MISSIONCONTROL_HOME": str(tmp_path / "home"), "ANTHROPIC_BASE_URL": model_server.url}

    report = json.loads(run("doctor", "--json", status=1, env=environment | {"ANTHROPIC_API_KEY": "wrong-key"}).stdout)

    found = {part["name"]: part["ok"] for part in report["health"]}
    expected = {"instance": False, "git": True, "sandbox": True, "provider ANTHROPIC_API_KEY": False}
    assert found.items() >= expected.items()


def test_a_stopped_instance_gets_one_line(tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    Home(tmp_path).record_url(url)

    output = run("task", "list", status=1, env={"MISSIONCONTROL_HOME": str(tmp_path)}).output

    assert output == f"Mission Control is not running at {url}. Start it with `missioncontrol up`.\n"


def test_the_homes_token_is_not_sent_to_another_address():
    with socket.create_server(("127.0.0.1", 0)) as other:
        other.setblocking(False)
        environment = {"MISSIONCONTROL_URL": f"http://127.0.0.1:{other.getsockname()[1]}"}

        assert "Set MISSIONCONTROL_TOKEN" in run("task", "list", status=1, env=environment).output
        with pytest.raises(BlockingIOError):
            other.accept()


def test_no_command_loads_a_heavy_library_to_start():
    modules = ", ".join(f"missioncontrol.cli.{target.partition('.')[0]}" for target in COMMANDS.values())
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True)

    assert {"django", "rich", "httpx", "httpx2", "pydantic", "celery", "psycopg"}.isdisjoint(loaded.split())


def test_the_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]

    assert run("--version").output == f"{project['version']}\n"


def test_a_rejected_request_changes_nothing_and_cannot_be_approved_later(cli, repository):
    make_agent(make_project(repository), name="Tony", worker_enabled=False, permissions={"administer": "requestable"})
    task = make_task(Project.objects.get())
    as_agent = {"MISSIONCONTROL_TOKEN": cli("agent", "token", "Tony").stdout.strip()}
    request = json.loads(cli("task", "cancel", task.pk, "--json", env=as_agent).stdout)["admin_request"]

    cli("request", "reject", request, "-m", "It is still wanted.")

    assert "already rejected" in cli("request", "approve", request, status=1).output
    assert fresh(task).status == "queued"
