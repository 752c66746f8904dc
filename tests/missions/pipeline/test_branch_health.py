from datetime import timedelta

import pytest

from agents.models import Run
from missioncontrol.actor import OPERATOR
from missions.models import Check
from missions.projects import save_project
from missions.tasks.decisions import approve_task, retry_task
from notifications.models import Event
from tests.factories import fresh, make_agent, make_project, make_task

# It does what its task's title says.
OBEDIENT = """prompt=$(cat); echo mine > task-$MISSIONCONTROL_TASK_ID
case $prompt in *": Repair"*) rm broken;; *": Late repair"*) test $MISSIONCONTROL_ATTEMPT = 1 || rm broken;; esac"""


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr("missions.pipeline.branch_health.LOOK_AGAIN", timedelta(0))


def project_with_author(workers, repository, **fields):
    project = make_project(repository, dry_run=True, **{"check_command": "sh check.sh"} | fields)
    make_agent(project, command=OBEDIENT, max_concurrent_runs=3)
    workers.drain()
    return project


def test_a_broken_branch_is_reported_once_blames_nobody_and_a_repair_frees_everyone(workers, repository):
    project = project_with_author(workers, repository)
    repository.commit({"broken": ""})
    tasks = [make_task(project) for _ in range(3)]
    workers.drain()
    repository.commit({"unrelated": ""})
    workers.sweep()
    assert {(fresh(task).awaiting, fresh(task).failures) for task in tasks} == {("branch", 0)}
    assert Event.objects.filter(kind="branch_broken").count() == 1
    assert Check.objects.filter(stage="branch").count() == 2

    make_task(project, "Repair")
    workers.until(lambda: all(fresh(task).status == "done" for task in tasks), sweeping=True)

    assert Run.objects.count() == 4


def test_approved_work_waits_for_a_branch_that_broke_after_its_review(workers, repository):
    project = project_with_author(workers, repository, review="human")
    tasks = [make_task(project) for _ in range(2)]
    workers.drain()
    repository.commit({"broken": ""})
    for task in tasks:
        approve_task(task.pk, by=OPERATOR)
    workers.drain()
    assert {(fresh(task).status, fresh(task).awaiting) for task in tasks} == {("merging", "branch")}

    repository.commit({"broken": None})
    workers.sweep()

    assert {fresh(task).status for task in tasks} == {"done"}


def test_a_repair_that_did_not_work_at_first_can_be_retried(workers, repository):
    project = project_with_author(workers, repository)
    repository.commit({"broken": ""})
    task = make_task(project, "Late repair")
    workers.drain()

    retry_task(task.pk, by=OPERATOR)
    workers.drain()

    assert fresh(task).status == "done"


def test_on_a_branch_that_has_never_passed_the_author_is_given_the_failure(workers, repository):
    repository.commit({"broken": ""})
    task = make_task(project_with_author(workers, repository), "Late repair")

    workers.drain()

    assert fresh(task).status == "done"
    assert not Event.objects.filter(kind="branch_broken").exists()


def test_a_check_that_fails_and_then_passes_on_one_tree_is_recorded_as_flaky(workers, repository):
    fails_once = "case $PWD in *merge-*) test -e ~/tried || ! touch ~/tried;; esac"
    task = make_task(project_with_author(workers, repository, check_command=fails_once))

    workers.drain()

    assert (fresh(task).status, fresh(task).failures) == ("done", 0)
    assert Check.objects.get(flaky=True).stage == "merge"
    assert Event.objects.filter(kind="check_flaky").count() == 1


def test_held_work_that_conflicts_with_the_repair_goes_back_to_its_author(workers, repository):
    project = project_with_author(workers, repository)
    repository.commit({"broken": ""})
    task = make_task(project)
    workers.drain()

    repository.commit({"broken": None, f"task-{task.pk}": "The repair's own.\n"})
    workers.sweep()

    assert (fresh(task).status, fresh(task).failures) == ("done", 0)
    assert "conflicts with it" in task.attempts.get(number=2).run.packets.get().turns[-1]["text"]


def test_tasks_that_a_broken_set_up_blocked_go_on_once_it_is_repaired(workers, repository):
    project = project_with_author(workers, repository, setup_command="exit 1")
    tasks = [make_task(project) for _ in range(2)]
    workers.drain()
    assert {fresh(task).status for task in tasks} == {"blocked"}

    project.setup_command = "true"
    save_project(project, by=OPERATOR)
    workers.drain()

    assert {fresh(task).status for task in tasks} == {"done"}
