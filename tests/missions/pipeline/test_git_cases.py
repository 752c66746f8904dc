"""Tasks against a repository that people keep using."""

from contextlib import contextmanager

import pytest

from agents.models import Project, Run
from missioncontrol.actor import OPERATOR
from missioncontrol.errors import Refused
from missions.models import Check, DryRun
from missions.pipeline.workspace import clone_of
from missions.tasks.decisions import approve_task, cancel_task, reject_task, revert_task
from tests.factories import fresh, make_agent, make_project, make_provider, make_task, set_limits
from tests.repositories import Repository

OWN_FILE = 'echo "$MISSIONCONTROL_TASK_ID" > "task-$MISSIONCONTROL_TASK_ID.txt"'
PAUSES_BEFORE_LANDING = "case $PWD in */merge-*) touch ~/paused; while test -e ~/paused; do sleep 0.02; done;; esac"
LINES = "".join(f"line {number}\n" for number in range(20))


def awaiting_review(workers, repository, command, **project_fields):
    project = make_project(repository, review="human", **project_fields)
    make_agent(project, command=command)
    task = make_task(project)
    workers.drain()
    assert fresh(task).status == "in_review"
    return task


@contextmanager
def during_the_landing_check(workers, task):
    paused = clone_of(task.project).folder / "slots/merge-1/home/paused"
    workers.until(paused.exists)
    yield
    paused.unlink()


def last_prompt(task):
    return task.attempts.latest("number").run.packets.get().turns[-1]["text"]


def test_fifteen_tasks_at_once_all_land_and_leave_no_trace(workers, repository):
    set_limits(max_concurrent_runs=15)
    project = make_project(repository, check_command="sh check.sh")
    make_agent(project, command=OWN_FILE, max_concurrent_runs=15)
    config = (repository.path / ".git/config").read_text()
    tasks = [make_task(project, "One title", force=True) for _ in range(15)]

    workers.drain()

    assert [fresh(task).status for task in tasks] == ["done"] * 15
    assert repository.log().count("One title") == 15
    assert repository.git("for-each-ref", "--format=%(refname)").split() == ["refs/heads/main"]
    assert repository.git("status", "--porcelain") == ""
    assert (repository.path / ".git/config").read_text() == config


def test_a_change_elsewhere_in_the_file_is_kept(workers, repository):
    repository.commit({"a.txt": LINES})
    task = awaiting_review(workers, repository, "sed -i.bak 's/^line 1$/agent/' a.txt; rm a.txt.bak")
    repository.commit({"a.txt": LINES.replace("line 18", "person")})

    approve_task(task.pk, by=OPERATOR)
    workers.drain()

    assert repository.read("a.txt") == LINES.replace("line 18", "person").replace("line 1\n", "agent\n")


def test_a_conflict_goes_back_to_the_author_uses_no_attempt_and_is_reviewed_again(workers, repository):
    command = 'if grep -q "<<<<" README.md; then echo both > README.md; else echo agent > README.md; fi'
    task = awaiting_review(workers, repository, command)
    repository.commit({"README.md": "person\n"})
    tip = repository.tip()

    approve_task(task.pk, by=OPERATOR)
    workers.drain()

    assert (fresh(task).status, fresh(task).failures, repository.tip()) == ("in_review", 0, tip)
    assert "## Conflicts" in last_prompt(task)
    approve_task(task.pk, by=OPERATOR)
    workers.drain()
    assert repository.read("README.md") == "both\n"


def test_conflict_markers_never_land(workers, repository):
    task = awaiting_review(workers, repository, "echo agent >> README.md")
    repository.commit({"README.md": "Hello\nperson\n"})

    approve_task(task.pk, by=OPERATOR)
    workers.drain()

    assert fresh(task).status == "failed"
    assert "Conflict markers are still in README.md" in fresh(task).why_waiting


def test_a_change_that_fails_only_together_with_the_branch_leaves_it_alone(workers, repository):
    task = awaiting_review(workers, repository, "touch a", check_command="! test -e a -a -e b")
    repository.commit({"b": ""})
    tip = repository.tip()

    approve_task(task.pk, by=OPERATOR)
    workers.drain()

    assert (fresh(task).status, repository.tip()) == ("failed", tip)


def test_only_the_culprit_of_a_red_batch_goes_back(workers, repository):
    set_limits(max_attempts=1)
    project = make_project(repository, review="human", check_command="! test -e trap -a -e culprit")
    make_agent(project, command=f"grep -q Culprit && touch culprit; {OWN_FILE}", max_concurrent_runs=4)
    tasks = [make_task(project, "Culprit" if number == 5 else None) for number in range(8)]
    workers.drain()
    repository.commit({"trap": ""})

    for task in tasks:
        approve_task(task.pk, by=OPERATOR)
    workers.drain()

    assert [fresh(task).status for task in tasks] == ["done"] * 5 + ["failed"] + ["done"] * 2
    assert Check.objects.filter(stage="merge").count() < len(tasks)


def test_an_ignored_file_left_by_the_author_cannot_make_the_landing_check_pass(workers, repository):
    repository.commit({".gitignore": "cheat\n"})
    tip = repository.tip()
    project = make_project(repository, check_command="test -e cheat || sh check.sh")
    make_agent(project, command="touch broken cheat")
    task = make_task(project)

    workers.drain()

    assert Check.objects.filter(stage="author", passed=True).exists()
    assert (fresh(task).status, repository.tip()) == ("failed", tip)


def test_a_merge_waits_for_an_edit_that_is_in_its_way_and_says_why(workers, repository):
    task = awaiting_review(workers, repository, "echo agent > README.md")
    (repository.path / "README.md").write_text("unsaved\n")

    approve_task(task.pk, by=OPERATOR)
    workers.drain()

    assert fresh(task).status == "merging"
    assert "README.md" in fresh(task).why_waiting
    assert (repository.path / "README.md").read_text() == "unsaved\n"
    repository.git("checkout", "README.md")
    workers.sweep()
    assert (fresh(task).status, fresh(task).why_waiting) == ("done", "")


def test_a_task_that_is_cancelled_after_approval_does_not_land(workers, repository):
    task = awaiting_review(workers, repository, OWN_FILE)
    tip = repository.tip()

    approve_task(task.pk, by=OPERATOR)
    cancel_task(task.pk, by=OPERATOR)
    workers.drain()
    workers.run("missions.jobs.merge", task.project_id)

    assert (fresh(task).status, repository.tip()) == ("cancelled", tip)


def test_a_task_that_is_cancelled_during_its_landing_check_does_not_land(workers, repository):
    task = awaiting_review(workers, repository, OWN_FILE, check_command=PAUSES_BEFORE_LANDING)
    tip = repository.tip()

    approve_task(task.pk, by=OPERATOR)
    with during_the_landing_check(workers, task):
        cancel_task(task.pk, by=OPERATOR)
    workers.drain()

    assert (fresh(task).status, repository.tip()) == ("cancelled", tip)


def test_an_approval_is_of_one_exact_commit(workers, repository):
    task = awaiting_review(workers, repository, "echo $MISSIONCONTROL_ATTEMPT > n")
    seen = fresh(task).work_commit
    reject_task(task.pk, note="Again.", by=OPERATOR)
    workers.drain()

    with pytest.raises(Refused, match="has changed since you saw it"):
        approve_task(task.pk, commit=seen, by=OPERATOR)


def test_success_with_an_empty_diff_is_not_done(workers, repository):
    project = make_project(repository)
    make_agent(project, command="echo All done!")
    task = make_task(project)

    workers.drain()

    assert (fresh(task).status, task.attempts.count()) == ("failed", 3)
    assert "no file differs" in fresh(task).why_waiting


def test_an_agent_cannot_mark_its_task_done(workers, repository, api):
    task = awaiting_review(workers, repository, OWN_FILE)
    as_author = api.using(api.post(f"/api/agents/{fresh(task).author_id}/tokens")["token"])

    edited = as_author.send("patch", f"/api/tasks/{task.pk}", status="done")
    approved = as_author.send("post", f"/api/tasks/{task.pk}/approve")
    workers.drain()

    assert (edited.status_code, approved.status_code, fresh(task).status) == (403, 403, "in_review")


def test_a_command_cannot_write_to_the_operators_checkout(workers, repository):
    project = make_project(repository)
    make_agent(project, command=f"echo x > '{repository.path}/README.md'; {OWN_FILE}")
    task = make_task(project)

    workers.drain()

    assert fresh(task).status == "done"
    assert (repository.path / "README.md").read_text() == "Hello\n"


def test_listed_files_and_what_set_up_installs_are_there_and_never_committed(workers, repository):
    repository.commit({".gitignore": ".env\n"})
    (repository.path / ".env").write_text("X=1\n")
    project = make_project(
        repository,
        copy_files=[".env"],
        setup_command='test -z "$PASSWORD" && mkdir -p deps && touch deps/library',
        check_command='test -e .env -a -e deps/library -a -n "$PASSWORD"',
        secrets={"PASSWORD": "correct horse"},
    )
    make_agent(project, command=f"rm -f .gitignore; {OWN_FILE}")
    first, second = make_task(project), make_task(project)

    workers.drain()

    assert fresh(first).status == fresh(second).status == "done"
    tracked = repository.git("ls-tree", "-r", "--name-only", "main").split()
    assert sorted(tracked) == sorted(["README.md", "check.sh", f"task-{first.pk}.txt", f"task-{second.pk}.txt"])


def test_a_failed_set_up_is_reported_before_any_spend(workers, repository, model_server):
    make_provider(model_server)
    project = make_project(repository, setup_command="echo no such package; exit 1", dry_run=True)
    make_agent(project)
    task = make_task(project)

    workers.drain()

    assert "no such package" in DryRun.objects.get(status="failed").report
    assert fresh(task).status == "blocked"
    assert "no such package" in fresh(task).why_waiting
    assert model_server.requests == []


def test_a_check_that_hangs_fails_at_its_time_limit(workers, repository):
    set_limits(max_attempts=1)
    project = make_project(repository, check_command="sleep 600", check_timeout_seconds=1)
    make_agent(project, command=OWN_FILE)
    task = make_task(project)

    workers.drain()

    assert fresh(task).status == "failed"
    assert "Timed out after 1 s" in task.checks.get().output


def test_a_secret_written_into_a_file_never_lands(workers, repository):
    project = make_project(repository, secrets={"PASSWORD": "correct horse"})
    make_agent(project, command='echo "$PASSWORD" > config')
    task = make_task(project)

    workers.drain()

    assert fresh(task).status == "failed"
    assert "the secret PASSWORD" in fresh(task).why_waiting


def test_a_change_to_the_check_itself_needs_the_operator_even_without_review(workers, repository):
    project = make_project(repository, check_command="sh check.sh")
    make_agent(project, command="touch broken; echo true > check.sh")
    task = make_task(project)

    workers.drain()

    assert (fresh(task).status, fresh(task).awaiting) == ("in_review", "operator_review")
    assert "check.sh" in fresh(task).why_waiting


def test_a_bare_repository_with_another_branch_name_works_by_url(workers, tmp_path):
    origin = Repository.create(tmp_path / "origin", {"a": "1"}, branch="trunk")
    origin.git("clone", "--bare", ".", str(tmp_path / "bare.git"))
    project = make_project(origin, repo=f"file://{tmp_path}/bare.git")
    make_agent(project, command=OWN_FILE)
    task = make_task(project)

    workers.drain()

    assert origin.git("ls-remote", project.repo, "trunk").split()[0] == fresh(task).merged_commit


def test_a_revert_lands_through_the_queue_without_a_run_and_keeps_later_work(workers, repository):
    project = make_project(repository, check_command="sh check.sh")
    make_agent(project, command=OWN_FILE)
    first, second = make_task(project), make_task(project)
    workers.drain()

    revert = revert_task(first.pk, note="Not wanted.", by=OPERATOR)
    workers.drain()

    assert (fresh(revert).status, Run.objects.count()) == ("done", 2)
    assert [path.name for path in repository.path.glob("task-*")] == [f"task-{second.pk}.txt"]
    with pytest.raises(Refused, match="already reverted"):
        revert_task(first.pk, by=OPERATOR)


def test_a_check_that_is_tightened_during_the_landing_check_still_applies(workers, repository):
    task = awaiting_review(workers, repository, OWN_FILE, check_command=PAUSES_BEFORE_LANDING)
    approve_task(task.pk, by=OPERATOR)

    with during_the_landing_check(workers, task):
        Project.objects.update(check_command="! ls task-*")
    workers.drain()

    assert len(repository.log()) == 1


@pytest.mark.parametrize("stage", ["checking.protected_changes", "merge_queue._message"])
def test_an_unexpected_fault_blocks_the_task_instead_of_repeating(workers, repository, monkeypatch, stage):
    monkeypatch.setattr(f"missions.pipeline.{stage}", lambda *_: 1 / 0)
    project = make_project(repository)
    make_agent(project, command=OWN_FILE)
    task = make_task(project)

    workers.drain()

    assert fresh(task).status == "blocked"
    assert "ZeroDivisionError" in fresh(task).why_waiting
