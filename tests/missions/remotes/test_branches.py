import pytest

from missioncontrol.actor import OPERATOR
from missioncontrol.errors import Refused
from missions.git import branches
from missions.tasks.decisions import retry_task, revert_task
from tests.factories import fresh, make_task
from tests.repositories import write_files


@pytest.mark.parametrize("method", ["merge", "squash"])
def test_a_pushed_task_is_done_and_its_dependent_waits_for_the_merge(register, hosted, workers, poll, method):
    project, before = register(hosted, landing="branch"), hosted.tip()
    task = make_task(project, description="attempt 1: echo Agent > README.md")
    dependent = make_task(project, depends_on=[task.pk], description="attempt 1: cp README.md copy")
    workers.drain()
    poll()
    branch = task.handovers.get().branch
    assert (fresh(task).status, fresh(task).merged_commit, hosted.tip()) == ("done", "", before)
    assert f"once the branch {branch} is merged" in fresh(dependent).why_waiting
    with pytest.raises(Refused, match="has not been merged"):
        revert_task(task.pk, by=OPERATOR)

    start = hosted.push({"unrelated": ""})
    merged = hosted.merge_branch(branch, method)
    hosted.delete(branch)
    hosted.push({"README.md": "Agent, edited since\n"})
    poll()

    assert (fresh(task).base_commit, fresh(task).merged_commit) == (start, merged)
    assert hosted.read("copy", dependent.handovers.get().branch) == "Agent, edited since\n"


def test_a_branch_deleted_unmerged_puts_its_dependent_to_the_operator(register, hosted, workers, poll):
    task = make_task(register(hosted, landing="branch"))
    dependent = make_task(task.project, depends_on=[task.pk])
    workers.drain()

    hosted.delete(task.handovers.get().branch)
    poll()

    assert fresh(dependent).status == "blocked" and "was deleted" in fresh(dependent).why_waiting
    retry_task(dependent.pk, by=OPERATOR)
    workers.drain()
    assert fresh(dependent).status == "done"


def test_a_refused_push_blocks_until_it_is_allowed(register, hosted, workers, poll):
    write_files(hosted.bare.path, {"hooks/pre-receive": "#!/bin/sh\necho Branch names need a ticket; exit 1\n"})
    task = make_task(register(hosted, landing="branch"))
    workers.drain()
    assert fresh(task).status == "blocked" and "need a ticket" in fresh(task).why_waiting

    write_files(hosted.bare.path, {"hooks/pre-receive": None})
    poll()

    assert fresh(task).status == "done"


def test_a_folder_gets_the_branch_and_its_checkout_is_left_alone(register, hosted, workers):
    task = make_task(register(hosted, repo=str(hosted.person.path), landing="branch"))

    workers.drain()

    assert hosted.person.git("show", f"{task.handovers.get().branch}:task-{task.pk}-1") == "1"
    assert (hosted.person.git("status", "--short"), hosted.person.log()) == ("", ["Start"])


@pytest.mark.parametrize(
    ("fields", "culprit"),
    [
        ({"landing": "pull_request"}, "landing"),
        ({"integration_branch": "main"}, "integration_branch"),
        ({"integration_branch": "a..b"}, "integration_branch"),
        ({"integration_branch": "next", "landing": "branch"}, "integration_branch"),
        ({"github_api_url": "http://github.example/api/v3"}, "github_api_url"),
        ({"github_api_url": "https://user:password@github.example"}, "github_api_url"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(api, repository, fields, culprit):
    answer = api.send("post", "/api/projects", name="shop", repo=str(repository.path), **fields)

    assert (answer.status_code, list(answer.json()["fields"])) == (400, [culprit])


def test_an_unexpected_fault_with_one_branch_is_explained_and_holds_up_no_other(register, hosted, workers, monkeypatch):
    project, push = register(hosted, landing="branch"), branches.push_branch
    unlucky, other = make_task(project), make_task(project)

    def push_unless_unlucky(clone, branch, commit):
        return 1 / 0 if f"task-{unlucky.pk}-" in branch else push(clone, branch, commit)

    monkeypatch.setattr(branches, "push_branch", push_unless_unlucky)
    workers.drain()
    workers.run("missions.jobs.keep_schedules")

    assert (fresh(unlucky).status, fresh(other).status) == ("blocked", "done")
    assert "ZeroDivisionError" in fresh(unlucky).why_waiting
