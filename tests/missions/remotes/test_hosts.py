"""Branches, pull requests and integration branches, with each step on a host that has seen none of the others."""

from datetime import timedelta

import pytest
from django.utils import timezone

from missioncontrol.actor import OPERATOR
from missions.models import BundlePart, Task
from missions.remotes import following
from missions.remotes.integration import promote
from missions.tasks.decisions import approve_task
from missions.tasks.reading import diff_of
from tests.factories import fresh, make_task

pytestmark = pytest.mark.usefixtures("become")


@pytest.fixture
def tidy_later(workers):
    def tidy_later():
        BundlePart.objects.update(created_at=timezone.now() - timedelta(days=1))
        workers.run("missions.jobs.tidy")

    return tidy_later


def test_a_pull_request_is_opened_reworked_and_seen_merged_on_other_hosts(
    become, register, github, workers, poll, tidy_later, monkeypatch
):
    access = {"github_api_url": github.api_url, "github_token": github.token}
    task = make_task(register(github, landing="pull_request", review="human", check_command="true", **access))
    workers.drain()
    with monkeypatch.context() as patch:
        patch.setattr(following, "follow_handovers", lambda _: None)
        approve_task(task.pk, by=OPERATOR)
        workers.drain()
    tidy_later()

    become("pusher")
    poll()
    [pull] = github.pulls
    assert task.checks.get(stage="merge").commit == github.tip(pull.head)

    github.push({"polish": ""}, pull.head)
    github.review(pull, "maria", "CHANGES_REQUESTED")
    become("second author")
    poll()
    tidy_later()
    become("second pusher")
    approve_task(task.pk, by=OPERATOR)
    workers.drain()
    merged = github.merge(pull, "squash")
    become("watcher")
    poll()

    assert (fresh(task).status, fresh(task).merged_commit, BundlePart.objects.count()) == ("done", merged, 0)
    assert github.files() >= {"polish", f"task-{task.pk}-1", f"task-{task.pk}-2"}


@pytest.mark.parametrize("polished", [False, True])
def test_a_branch_that_was_squashed_and_deleted_is_seen_merged_on_another_host(
    become, register, hosted, workers, poll, tidy_later, polished
):
    task = make_task(register(hosted, landing="branch"))
    workers.drain()
    branch = task.handovers.get().branch
    if polished:
        hosted.push({"polish": ""}, branch)
        poll()
    tidy_later()
    become("reader")
    assert f"task-{task.pk}-1" in diff_of(fresh(task))

    merged = hosted.merge_branch(branch, "squash")
    hosted.delete(branch)
    hosted.bare.git("gc", "--quiet", "--prune=now")
    become("watcher")
    poll()

    assert (task.handovers.get().status, fresh(task).merged_commit) == ("merged", merged)


def test_a_merge_of_the_main_branch_lands_and_is_promoted_on_other_hosts(become, register, hosted, workers, poll, api):
    project = register(hosted, integration_branch="night", review="human")
    api.patch(f"/api/agents/{project.agents.get().pk}", command="echo Both > README.md")
    hosted.push({"README.md": "Agent\n"}, "night")
    main = hosted.push({"README.md": "Person\n"})
    poll()
    task = Task.objects.get(joins=main)

    become("merger")
    approve_task(task.pk, by=OPERATOR)
    workers.drain()
    assert (fresh(task).status, fresh(task).why_waiting) == ("done", "")
    promote(project, by=OPERATOR)
    become("promoter")
    workers.drain()

    assert (hosted.read("README.md"), hosted.bare.git("rev-parse", "main^2")) == ("Both\n", main)
