import pytest

from missions.models import Task
from notifications.models import Event
from tests.factories import fresh, make_task


@pytest.fixture
def project(register, hosted):
    return register(hosted, integration_branch="night", check_command="sh check.sh")


def land(project, workers, command):
    task = make_task(project, description=f"attempt 1: {command}")
    workers.drain()
    assert fresh(task).status == "done", fresh(task).why_waiting
    return fresh(task)


def test_work_lands_aside_keeps_up_with_main_and_is_promoted_in_one_action(project, hosted, workers, poll, api):
    path, before = f"/api/projects/{project.pk}", hosted.tip()
    assert "already has everything" in api.send("post", f"{path}/promote").json()["detail"]
    task = land(project, workers, "touch ours")
    assert (hosted.tip(), hosted.tip("night")) == (before, task.merged_commit)

    hosted.push({"theirs": ""})
    poll()
    assert project.checks.filter(commit=hosted.tip("night"), passed=True).exists()
    assert api.get(path)["integration_report"] == "night has everything on main, and 2 commits more."
    assert api.send("post", f"{path}/promote", commit=task.merged_commit).json()["gate"] == "stale"

    hosted.push({"last-minute": ""})
    api.post(f"{path}/promote")
    workers.drain()

    assert hosted.files() >= {"ours", "theirs", "last-minute"} and hosted.tip() == hosted.tip("night")
    assert project.checks.filter(commit=hosted.tip(), passed=True).exists() and api.get(path)["promoted"]


def test_a_conflict_fails_a_promotion_and_becomes_one_task_that_lands_as_a_merge(project, hosted, workers, poll, api):
    land(project, workers, "echo Agent > README.md")
    agent = project.agents.get()
    api.patch(f"/api/agents/{agent.pk}", worker_enabled=False, command="sed -i '/^[<=>]/d' README.md")
    main = hosted.push({"README.md": "Person\n"})

    api.post(f"/api/projects/{project.pk}/promote")
    workers.drain()
    poll()

    task = Task.objects.get(joins=main)
    assert hosted.tip() == main and "conflict in README.md" in Event.objects.get(kind="promotion_failed").summary
    assert str(task) in api.get(f"/api/projects/{project.pk}")["integration_report"]
    api.patch(f"/api/agents/{agent.pk}", worker_enabled=True)
    workers.drain()
    assert hosted.read("README.md", "night") == "Agent\nPerson\n"
    assert hosted.bare.git("rev-parse", "night^2") == main


def test_branches_that_fail_together_stay_apart_until_someone_merges_them(project, hosted, workers, poll, api):
    night = land(project, workers, "touch ours").merged_commit
    api.patch(f"/api/agents/{project.agents.get().pk}", worker_enabled=False)
    hosted.push({"check.sh": "test ! -e ours\n"})

    poll()

    task = Task.objects.exclude(joins="").get()
    assert hosted.tip("night") == night and "fail together" in task.description
    hosted.push({"ours": None}, "night")
    hosted.merge_branch("main", base="night")
    poll()
    assert fresh(task).status == "cancelled"


def test_promoting_into_a_checkout_waits_for_the_operators_edit(register, hosted, workers, poll, api):
    project = register(hosted, repo=str(hosted.person.path), integration_branch="night")
    land(project, workers, "echo Agent > README.md")
    readme = hosted.person.path / "README.md"
    readme.write_text("Unsaved\n")

    api.post(f"/api/projects/{project.pk}/promote")
    workers.drain()
    assert "waits to be promoted" in api.get(f"/api/projects/{project.pk}")["promotion_report"]
    assert readme.read_text() == "Unsaved\n"

    readme.write_text("Hello\n")
    hosted.person.git("status")
    poll()
    assert readme.read_text() == "Agent\n"


def test_an_unexpected_fault_ends_a_promotion_and_is_reported(project, hosted, workers, api, monkeypatch):
    hosted.push({"ours": ""}, "night")
    hosted.push({"theirs": ""})
    monkeypatch.setattr("missions.remotes.integration._join", lambda *_: 1 / 0)

    api.post(f"/api/projects/{project.pk}/promote")
    workers.drain()

    shown = api.get(f"/api/projects/{project.pk}")
    assert not shown["promoting"]
    assert "ZeroDivisionError" in shown["promotion_report"] and "ZeroDivisionError" in shown["integration_report"]


def test_a_merge_whose_author_threw_it_away_starts_again_with_the_main_branchs_changes(project, hosted, poll, api):
    undo_it_at_first = "echo Agent > README.md; test $MISSIONCONTROL_ATTEMPT = 1 && rm theirs || touch ours"
    api.patch(f"/api/agents/{project.agents.get().pk}", command=undo_it_at_first)
    hosted.push({"README.md": "Agent\n"}, "night")
    main = hosted.push({"README.md": "Person\n", "theirs": ""})

    poll()

    assert hosted.bare.git("rev-parse", "night^2") == main and hosted.files("night") >= {"ours", "theirs"}
