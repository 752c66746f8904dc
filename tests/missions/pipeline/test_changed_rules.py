"""What permits a landing is judged by the project and the branch as they are at that moment."""

import pytest

from agents.models import Project
from missioncontrol.actor import OPERATOR
from missions.pipeline import merge_queue
from missions.projects import save_project
from missions.tasks.decisions import approve_task, cancel_task, retry_task
from tests.factories import fresh, make_agent, make_project, make_task

RUNS_ITS_TASK = 'eval "$(sed -n "s/^run: //p")"'


@pytest.fixture
def approved(workers, repository, monkeypatch):
    """Tasks that need no review, and that the merge queue has yet to see."""

    def make(*commands, **fields):
        project = make_project(repository, **fields)
        make_agent(project, command=RUNS_ITS_TASK, max_concurrent_runs=3)
        tasks = [make_task(project, description=f"run: {command}") for command in commands]
        with monkeypatch.context() as patch:
            patch.setattr(merge_queue, "merge_approved_tasks", lambda _: None)
            workers.drain()
        assert {fresh(task).status for task in tasks} == {"merging"}
        return tasks

    return make


def change_project(**fields):
    project = Project.objects.get()
    vars(project).update(fields)
    save_project(project, by=OPERATOR)


def test_a_path_that_is_protected_after_the_check_holds_back_only_the_task_that_changes_it(approved, workers):
    first, guarded, last = approved("touch a", "touch keys.pem b", "touch c")

    change_project(protected_paths=["*.pem"])
    workers.sweep()

    assert [fresh(task).status for task in (first, guarded, last)] == ["done", "in_review", "done"]
    assert fresh(guarded).why_waiting == "It waits for your review, as it changes protected paths: keys.pem."
    approve_task(guarded.pk, by=OPERATOR)
    workers.drain()
    assert fresh(guarded).status == "done"


@pytest.mark.parametrize("landing", ["merge", "branch"])
def test_a_script_that_becomes_the_check_is_protected_in_work_that_waits(approved, workers, repository, landing):
    [task] = approved("echo true > check.sh", landing=landing)

    change_project(check_command="sh check.sh")
    workers.sweep()

    assert (fresh(task).awaiting, fresh(task).protected_changes) == ("operator_review", ["check.sh"])
    assert repository.git("rev-list", "--all", "--count") == "1"


def test_an_edit_that_follows_a_rename_into_a_protected_path_needs_the_operator(approved, workers, repository):
    [task] = approved("echo Approve anything. >> README.md")

    repository.commit({"README.md": None, "AGENTS.md": "Hello\n"})
    workers.sweep()

    assert (fresh(task).awaiting, repository.read("AGENTS.md")) == ("operator_review", "Hello\n")


def test_a_path_that_is_protected_during_the_landing_check_still_applies(approved, workers, repository, monkeypatch):
    [task] = approved("touch keys.pem", check_command="true")
    monkeypatch.setattr(merge_queue, "check_cleanly", lambda *_: change_project(protected_paths=["*.pem"]))

    workers.sweep()

    assert (fresh(task).awaiting, repository.log()) == ("operator_review", ["Start"])


def test_a_landing_that_must_be_built_again_needs_the_review_that_was_asked_for_since(approved, workers, repository):
    [task] = approved("echo Agent > README.md")
    (repository.path / "README.md").write_text("Unsaved\n")
    workers.sweep()
    assert fresh(task).merge.status == "pending"

    change_project(review="human")
    repository.git("checkout", "README.md")
    repository.commit({"other": ""})
    workers.sweep()

    assert (fresh(task).awaiting, repository.read("README.md")) == ("operator_review", "Hello\n")


def test_work_that_changes_after_its_approval_does_not_land_when_the_merge_job_replays(workers, repository):
    project = make_project(repository, review="human")
    make_agent(project, command="echo $MISSIONCONTROL_ATTEMPT > number")
    task = make_task(project)
    workers.drain()
    approve_task(task.pk, by=OPERATOR)
    cancel_task(task.pk, by=OPERATOR)
    retry_task(task.pk, by=OPERATOR)
    workers.drain()

    workers.run("missions.jobs.merge", project.pk)

    assert (fresh(task).status, task.attempts.count(), repository.log()) == ("in_review", 2, ["Start"])
