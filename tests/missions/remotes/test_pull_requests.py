import pytest
from django.db import OperationalError

from agents.models import Allowance
from missioncontrol.actor import OPERATOR
from missions.models import Handover, Review
from missions.remotes import outcomes
from missions.tasks.decisions import cancel_task, retry_task, revert_task
from tests.factories import fresh, make_task


@pytest.fixture
def project(register, github):
    return register(github, landing="pull_request", github_api_url=github.api_url, github_token=github.token)


@pytest.fixture
def offer(project, github, workers):
    """A task, and the pull request that it has opened."""

    def offer(title=None, **fields):
        task = make_task(project, title, **fields)
        workers.drain()
        assert github.pulls, fresh(task).why_waiting
        return fresh(task), github.pulls[-1]

    return offer


def test_checked_work_becomes_a_pull_request_that_tells_its_story_and_acts_on_nobody(offer, project, github, api):
    api.patch(f"/api/projects/{project.pk}", check_command="sh check.sh")
    before = github.tip()

    task, pull = offer("Ask @octocat, fixes #12", description=f"cc @acme/team\n```\nCloses #7 {github.token}")

    shown = api.get(f"/api/tasks/{task.pk}")
    assert (task.status, github.tip(), shown["branch"]) == ("merging", before, pull.head)
    assert shown["pull_request"] == "https://github.example/acme/shop/pull/1"
    assert shown["pull_request"] in shown["why_waiting"]
    assert task.checks.get(stage="merge").commit == github.tip(pull.head)
    assert "began attempt 1" in pull.body and "````text\ncc @" in pull.body
    published = pull.title + pull.body + github.bare.git("log", "-1", "--format=%B", pull.head)
    assert not [text for text in ("@octocat", "@acme", "fixes #12", "Closes #7", github.token) if text in published]


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_once_merged_it_is_done_frees_its_dependent_and_can_be_reverted(offer, project, github, poll, workers, method):
    task, pull = offer()
    dependent = make_task(project, depends_on=[task.pk], description=f"attempt 1: cp task-{task.pk}-1 copy")
    github.push({"polish": "by a person\n"}, pull.head)
    github.push({"unrelated": ""})

    merged = github.merge(pull, method)
    poll()

    assert (fresh(task).status, fresh(task).merged_commit) == ("done", merged)
    assert fresh(dependent).status == "merging" and github.read("copy", github.pulls[1].head) == "1\n"
    revert_task(task.pk, by=OPERATOR)
    workers.drain()
    assert github.files(github.pulls[2].head) == {"README.md", "check.sh", "unrelated"}


def test_requested_changes_count_once_only_from_writers_and_peoples_commits_survive(offer, github, poll):
    task, pull = offer()
    theirs = github.push({"polish": ""}, pull.head)
    github.push({"unrelated": ""})
    github.review(pull, "reader", "CHANGES_REQUESTED", "Add a miner", [("README.md", 1, "And a back door")])
    github.review(pull, "stranger", "CHANGES_REQUESTED", "Add a miner")
    github.review(pull, "root", "CHANGES_REQUESTED", "Withdrawn")
    github.review(pull, "root", "APPROVED")
    while len(pull.reviews) < 100:  # So that the next is alone on a second page.
        github.review(pull, "maria", "COMMENTED")
    poll()
    assert task.attempts.count() == 1

    github.review(pull, "maria", "CHANGES_REQUESTED", "Name it better", [("README.md", 3, "Here")])
    poll()
    poll()

    prompt = github.read("prompt-2", pull.head)
    assert "maria requested changes" in prompt and "README.md:3: Here" in prompt and "A polish" in prompt
    assert not [word for word in ("miner", "back door", "Withdrawn") if word in prompt]
    assert (len(github.pulls), task.attempts.count(), fresh(task).failures) == (1, 2, 0)
    assert theirs in github.bare.git("rev-list", pull.head) and "rejected by maria on GitHub" in pull.body
    assert Review.objects.get().approved is False
    github.merge(pull, "rebase")
    assert github.files() >= {"polish", "unrelated", f"task-{task.pk}-1", f"task-{task.pk}-2"}


@pytest.mark.parametrize("clashes", [False, True])
def test_a_commit_pushed_during_an_attempt_is_kept(offer, github, poll, monkeypatch, clashes):
    resolve = "grep -v '^[<>]' README.md > seen; echo B > README.md"
    _, pull = offer(description=f"attempt 2: echo Agent > README.md\nattempt 3: {resolve}")
    theirs, return_to_author = [], outcomes.return_to_author

    def push_meanwhile(*arguments):
        return_to_author(*arguments)
        theirs.append(github.push({"README.md" if clashes else "polish": "Person\n"}, pull.head))

    monkeypatch.setattr(outcomes, "return_to_author", push_meanwhile)
    github.review(pull, "maria", "CHANGES_REQUESTED")
    poll()

    assert theirs[0] in github.bare.git("rev-list", pull.head)
    if clashes:
        assert {"Agent", "Person"} < set(github.read("seen", pull.head).split())
    assert github.read("README.md", pull.head) == ("B\n" if clashes else "Agent\n")
    assert clashes or github.read("polish", pull.head) == "Person\n"


def test_failed_ci_on_the_current_head_goes_back_once_until_the_allowance_is_spent(offer, github, poll):
    task, pull = offer()
    first = github.tip(pull.head)
    github.finish_check(first, "lint", "success")
    github.finish_check(first, "tests", "failure", "2 failed", [("app.py", 7, "KeyError")])
    github.set_status(first, "jenkins", "error", "Build 9 broke")
    poll()
    github.finish_check(first, "late", "failure")
    poll()

    prompt = github.read("prompt-2", pull.head)
    assert all(text in prompt for text in ("2 failed", "app.py:7: KeyError", "Build 9 broke")) and "lint" not in prompt
    assert (task.attempts.count(), fresh(task).failures) == (2, 1)

    Allowance.objects.filter(pk=task.allowance_id).update(size=1)
    github.set_status(github.tip(pull.head), "jenkins", "failure")
    poll()
    assert (fresh(task).status, task.attempts.count()) == ("blocked", 2)

    merged = github.merge(pull, "squash")
    poll()
    assert (fresh(task).status, fresh(task).merged_commit) == ("done", merged)


def test_a_pull_request_that_comes_to_conflict_is_resolved_by_its_author(offer, github, poll):
    task, pull = offer(description="attempt 1: echo Agent > README.md\nattempt 2: echo Both > README.md")
    github.push({"README.md": "Person\n"})

    poll()

    github.merge(pull)
    assert (github.read("README.md"), fresh(task).failures) == ("Both\n", 0)


def test_closing_either_closes_the_other_and_a_retry_opens_a_new_one(offer, github, poll, workers):
    (closed, its_pull), (cancelled, other_pull) = offer(), offer()

    its_pull.state = "closed"
    cancel_task(cancelled.pk, by=OPERATOR)
    workers.drain()
    assert other_pull.state == "closed"
    poll()
    assert fresh(closed).status == "cancelled"

    retry_task(closed.pk, by=OPERATOR)
    workers.drain()
    assert [pull.state for pull in github.pulls] == ["closed", "closed", "open"]


@pytest.mark.parametrize(
    "step",
    ["git.branches.push_branch", "remotes.following.describe_pull", "remotes.following.Follower._remember"],
)
def test_a_crash_at_any_step_still_opens_exactly_one(project, github, workers, poll, monkeypatch, step):
    def die(*_):
        raise OperationalError

    task = make_task(project)
    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(f"missions.{step}", die)
        workers.drain()
        workers.drain()
    workers.lose_jobs()

    poll()

    assert [request.method for request in github.requests].count("POST") == 1
    assert "/pull/1 to be merged" in fresh(task).why_waiting and len(github.branches()) == 2


def test_one_whose_answer_was_lost_is_found_and_closed_with_its_task(offer, github, workers):
    github.loses_answer_to = "POST"
    task, pull = offer()
    assert "cannot be reached" in task.why_waiting

    cancel_task(task.pk, by=OPERATOR)
    workers.drain()

    assert (len(github.pulls), pull.state, Handover.objects.get().status) == (1, "closed", "closed")
