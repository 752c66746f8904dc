import json

import pytest

from missions.models import Mission, Routine, Task
from tests.doors.test_commands import cli, pytestmark
from tests.factories import make_agent, make_project, make_task

__all__ = ["cli", "pytestmark"]


@pytest.fixture
def project(cli, repository):
    return make_project(repository, name="shop")


def test_a_mission_is_added_shown_capped_and_cancelled(cli, project):
    added = cli("mission", "add", "Tidy up", "-s", "One", "-s", "Two", "--json").output
    mission = json.loads(added)["id"]
    cli("mission", "approve", mission)
    cli("mission", "edit", mission, "--max-usd", "2.5")

    shown = cli("mission", "show", mission).output

    assert "$0.00 of $2.50" in shown and "Two (after 1; task" in shown
    assert "0/2" in cli("mission", "list").output
    assert "already approved" in cli("mission", "reject", mission, status=1).output
    assert "is cancelled" in cli("mission", "cancel", mission).output


def test_a_routine_is_added_run_switched_off_and_removed(cli, project):
    cli("routine", "add", "Upkeep", "--cron", "@weekly", "-s", "Update", "--set", "approve=true")

    assert "It is approved." in cli("routine", "run", "upkeep").output
    assert Mission.objects.get().tasks.get().title == "Update"
    cli("routine", "edit", "upkeep", "--off")
    assert " off " in cli("routine", "list").output
    cli("routine", "remove", "upkeep")
    assert not Routine.objects.exists()


def test_a_file_becomes_evidence_and_comes_back_unchanged(cli, project, tmp_path):
    (tmp_path / "core").write_bytes(b"\xff\0\r\n")
    task = make_task(project)
    artifact = json.loads(cli("artifact", "add", tmp_path / "core", "--json").output)["id"]

    cli("artifact", "bind", artifact, task.pk)

    assert "core" in cli("artifact", "list", "--task", task.pk).output
    assert cli("artifact", "show", artifact).stdout_bytes == b"\xff\0\r\n"


def test_an_import_adds_tasks_only_with_yes(cli, project, tmp_path):
    (backlog := tmp_path / "TODO.md").write_text("\ufeff- [ ] Größe prüfen\n- [x] Old\n", encoding="utf-8")

    assert "--yes to add the 1 new" in cli("task", "import", backlog).output
    assert not Task.objects.exists()
    assert ["Added 1 of 2" in cli("task", "import", backlog, "--yes").output for _ in range(2)] == [True, False]


def test_an_agent_is_told_to_think(cli, project):
    agent = make_agent(project, name="Chad")

    assert "Chad will think about shop" in cli("agent", "think", "chad").output
    assert agent.thoughts.count() == 1
