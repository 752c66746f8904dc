"""Tokens, rate limits and errors."""

from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from agents.redaction import Redactor
from missioncontrol.actor import OPERATOR
from missions.git import Rejected
from missions.github.address import Address
from missions.github.client import connect
from missions.github.markup import INVISIBLE, neutralise
from missions.models import Handover
from missions.tasks.decisions import retry_task
from notifications.models import Event
from tests.factories import fresh, make_task
from tests.fakes.github import Failure, FakeGitHub
from tests.missions.remotes.conftest import FILES


@pytest.fixture
def task(register, github, workers):
    project = register(github, landing="pull_request", github_api_url=github.api_url, github_token=github.token)
    task = make_task(project)
    workers.drain()
    return task


def test_polling_a_quiet_pull_request_is_free_and_grows_rarer(task, github, poll, workers):
    poll()
    remaining, github.requests = github.remaining, []
    Handover.objects.update(active_at=timezone.now() - timedelta(days=1))

    poll()
    workers.run("missions.jobs.keep_schedules")

    assert ([request.status for request in github.requests], github.remaining) == ([304] * 4, remaining)
    assert Handover.objects.get().look_at > timezone.now() + timedelta(minutes=3)


def test_each_kind_of_rate_limit_silences_the_whole_project_until_it_ends(task, github, poll, workers):
    make_task(task.project)
    workers.drain()
    secondary = "You have exceeded a secondary rate limit."
    for failure, seconds in [
        (None, 600),
        (Failure(403, secondary, {"Retry-After": 200}), 200),
        (Failure(403, secondary), 60),
    ]:
        github.requests, github.reset = [], int(timezone.now().timestamp()) + 600
        github.failures, github.remaining = ([failure], 10) if failure else ([], 0)
        started = timezone.now()

        poll()
        poll()

        assert len(github.requests) == 1
        assert all(row.look_at > started + timedelta(seconds=seconds - 1) for row in Handover.objects.all())
        assert fresh(task).status == "merging" and "rate limit" in fresh(task).why_waiting
        Handover.objects.update(limited_until=None)
    github.failures, github.remaining = [Failure(502, "Server Error")], 5000
    poll()
    poll()
    assert "to be merged" in fresh(task).why_waiting


def test_an_expired_token_blocks_once_with_the_fix_and_a_new_one_is_enough(task, github, poll, api, workers):
    github.token, head = "ghp_another_dummy_token", github.tip(github.pulls[0].head)
    poll()
    poll()
    assert fresh(task).status == "blocked" and "Set a new github_token" in fresh(task).why_waiting
    assert Event.objects.filter(kind="task_blocked").count() == 1

    github.push({"unrelated": ""})
    retry_task(task.pk, by=OPERATOR)
    workers.drain()
    api.patch(f"/api/projects/{task.project_id}", github_token=github.token)
    workers.run("missions.jobs.keep_schedules")

    assert (fresh(task).status, github.tip(github.pulls[0].head)) == ("merging", head)


def test_a_missing_permission_is_named_by_the_dry_run_or_by_the_task(register, github, workers, poll):
    github.denied = {"checks=read", "pull_requests=write"}
    project = register(github, landing="pull_request", github_api_url=github.api_url, github_token=github.token)
    assert "needs checks=read" in fresh(project).dry_run.report

    task = make_task(project)
    workers.drain()
    assert fresh(task).status == "blocked" and "needs pull_requests=write" in fresh(task).why_waiting

    github.denied = set()
    poll()
    assert (fresh(task).status, len(github.pulls)) == ("merging", 1)


def test_a_stored_token_is_encrypted_write_only_and_stays_with_its_host(task, github, api):
    path = f"/api/projects/{task.project_id}"
    with connection.cursor() as cursor:
        cursor.execute("SELECT github_token FROM agents_project")
        assert github.token not in cursor.fetchone()[0] + str(api.get(path)) + Redactor.of_instance()(github.token)

    assert "stored token is for" in api.send("patch", path, github_api_url="http://127.0.0.1:1").json()["detail"]
    assert api.send("patch", path, landing="merge").status_code == 409


def test_the_servers_token_goes_only_to_its_own_api_and_never_to_an_agent(register, github, api, workers, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", github.token)
    fields = {"name": "shop", "repo": github.url, "landing": "pull_request", "github_api_url": github.api_url}
    assert "github_token" in api.send("post", "/api/projects", **fields).json()["fields"]
    assert not github.requests

    monkeypatch.setenv("GITHUB_API_URL", github.api_url)
    make_task(register(github, landing="pull_request"), description="attempt 1: env > seen")
    workers.drain()

    assert github.token not in github.read("seen", github.pulls[0].head) + Redactor.of_instance()(github.token)


def test_a_redirect_is_followed_within_the_api_only(github, tmp_path):
    with (
        FakeGitHub(tmp_path / "other", FILES) as other,
        connect(Address(github.api_url, "acme", "old", github.token)) as client,
    ):
        github.failures = [Failure(301, "Moved", {"Location": f"{github.api_url}/repositories/1/pulls"})]
        assert client.find_pull("any") is None

        github.failures = [Failure(301, "Moved", {"Location": f"{other.api_url}/repositories/1/pulls"})]
        with pytest.raises(Rejected, match="pointed elsewhere"):
            client.find_pull("any")
        assert not other.requests


@pytest.mark.parametrize(
    "text",
    ["@a", "(@org/team)", "Fixes #1", "closes: o/r#2", "RESOLVED GH-3", "**fix** https://github.example/o/r/issues/4"],
)
def test_mentions_and_closing_words_are_broken_invisibly(text):
    assert neutralise(text) != text == neutralise(text).replace(INVISIBLE, "")


def test_other_text_is_left_alone():
    assert neutralise(text := "Fix login for a@b.example, see #3 and prefix #4") == text
