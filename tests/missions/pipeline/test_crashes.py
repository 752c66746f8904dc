"""Each crash at a chosen moment. `tests/system/test_chaos.py` kills real processes at random ones."""

import shutil
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.models import Charge, Lease, Project, RecoveryCase, Run, TranscriptEntry
from agents.runs.leases import LeaseLost, hold_lease, remove_dead_leases
from agents.runs.lifecycle import end_crashed_runs
from missions.git import Clone, MustWait
from missions.models import Merge, Task
from missions.pipeline import execution
from missions.pipeline.workspace import clone_of
from tests.factories import fresh, make_agent, make_project, make_provider, make_task
from tests.fakes.model_server import call, hang
from tests.missions.crashing import HANGS_AT_FIRST, crash, lose_lease, wait_until_it_hangs


@pytest.fixture
def task(workers, repository):
    project = make_project(repository)
    make_agent(project, command=HANGS_AT_FIRST)
    return make_task(project)


def land(workers, task):
    workers.until(lambda: fresh(task).status == "done", sweeping=True)
    workers.drain()


def statuses(kind="execution"):
    return list(Run.objects.filter(kind=kind).order_by("pk").values_list("status", flat=True))


def test_a_crashed_run_leaves_one_case_and_the_task_resumes_in_the_same_work(workers, repository, task):
    case = crash(workers)
    land(workers, task)

    assert (case.partial_files, case.partial_output) == (["README.md", "half.txt"], "I am nearly done")
    assert case.run.packets.count() == 1
    assert (RecoveryCase.objects.get().status, fresh(task).failures) == ("resolved", 0)
    assert statuses() == ["crashed", "succeeded"]
    assert repository.read("README.md") == "Hello\nedited\n"
    assert "Examine the working tree" in repository.read("prompt.txt")
    assert "I am nearly done" in repository.read("prompt.txt")


def test_a_normal_shutdown_uses_no_attempt_and_leaves_no_case(workers, repository, task):
    wait_until_it_hangs(workers)
    workers.shut_down()
    assert fresh(task).status == "queued"

    land(workers, task)

    assert statuses() == ["cancelled", "succeeded"]
    assert (fresh(task).failures, fresh(task).allowance.used, RecoveryCase.objects.count()) == (0, 0, 0)
    assert repository.read("half.txt") == "half\n"


def test_a_project_can_hold_crashed_work_until_the_operator_retries(api, workers, repository, task):
    api.patch(f"/api/projects/{task.project_id}", hold_crashed_work=True)
    crash(workers)
    workers.sweep()
    assert (fresh(task).status, statuses()) == ("blocked", ["crashed"])
    assert "+half" in api.get(f"/api/tasks/{task.pk}/diff")["diff"]

    api.post(f"/api/tasks/{task.pk}/retry")
    land(workers, task)

    assert repository.read("half.txt") == "half\n"


def test_a_crashed_task_whose_slot_is_gone_starts_again_instead_of_waiting_for_ever(workers, repository, task):
    lose_lease(workers)
    shutil.rmtree(clone_of(task.project).folder / "slots")

    land(workers, task)

    assert repository.git("diff", "--name-only", "HEAD~") == "prompt.txt"


def test_a_worktree_is_not_saved_or_reused_while_its_processes_live(workers, repository, task):
    lose_lease(workers)
    with clone_of(task.project).slot(task.attempts.get().slot):
        workers.sweep()
        assert "processes are still alive" in fresh(task).why_waiting
        assert statuses() == ["crashed"]

    land(workers, task)

    assert repository.read("half.txt") == "half\n"


def test_a_run_that_finishes_after_it_was_declared_crashed_changes_nothing(workers, task, monkeypatch):
    def freeze_then_close(attempt, hold, *rest):
        Lease.objects.filter(pk=hold.id).delete()
        end_crashed_runs()
        return close(attempt, hold, *rest)

    close = execution._close
    monkeypatch.setattr(execution, "_close", freeze_then_close)
    task.project.agents.update(command="touch late.txt")

    workers.drain()

    assert (fresh(task).status, fresh(task).work_commit, statuses()) == ("running", "", ["crashed"])


@pytest.mark.parametrize("moved", [False, True])
def test_a_crash_around_moving_the_branch_lands_the_decided_commit_once(api, workers, repository, task, moved):
    def die(clone, old, new):
        if moved:
            publish(clone, old, new)
        raise LeaseLost

    task.project.agents.update(command="echo line >> log.txt")
    publish = Clone.publish
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Clone, "publish", die)
        workers.drain()
    assert (fresh(task).status, len(repository.log())) == ("merging", 1 + moved)
    assert api.send("post", f"/api/tasks/{task.pk}/cancel").status_code == 409
    if moved:
        repository.commit({"later.txt": "The operator carries on.\n"})

    land(workers, task)

    assert fresh(task).merged_commit == Merge.objects.get().new_tip
    assert repository.log().count(task.title) == 1
    assert repository.read("log.txt") == "line\n"


def test_a_disk_error_while_landing_is_explained_and_waited_out(workers, repository, task):
    task.project.agents.update(command="touch new.txt")
    obstacle = clone_of(task.project).folder / "landing.json"
    obstacle.mkdir(parents=True)

    workers.drain(timeout=20)
    assert "landing.json" in fresh(task).why_waiting

    obstacle.rmdir()
    land(workers, task)


def test_a_crash_during_the_check_checks_the_same_work_again(workers, repository):
    project = make_project(repository, check_command="sleep 600")
    make_agent(project, command="touch new.txt")
    task = make_task(project)
    workers.until(Task.objects.filter(status="checking").exists)
    Lease.objects.filter(name=task.subject).delete()
    Project.objects.update(check_command="test -e new.txt")

    workers.until(lambda: fresh(task).status == "done", sweeping=True)

    assert statuses() == ["succeeded"]


def test_a_crashed_review_is_charged_and_done_again(workers, repository, model_server):
    provider = make_provider(model_server, prices={"fake-model": {"input": 3, "output": 15}})
    project = make_project(repository, review="agent")
    make_agent(project, command="touch new.txt")
    make_agent(project, role="reviewer", provider=provider, model="fake-model")
    model_server.script(hang("I am nearly done."), call("verdict", approved=True, notes="Fine."))
    task = make_task(project)
    workers.until(TranscriptEntry.objects.filter(run__kind="review").exists)

    Lease.objects.filter(name=task.subject).delete()
    land(workers, task)

    assert (statuses(), statuses("review")) == (["succeeded"], ["crashed", "succeeded"])
    assert not Charge.objects.filter(state="reserved").exists()
    assert fresh(task).cost_usd >= model_server.dollars(3, 15) > 0


def test_a_repository_that_is_out_of_reach_blocks_no_task(workers, repository, task, monkeypatch):
    def unreachable(clone):
        raise MustWait("The network is down.")

    task.project.agents.update(command="touch new.txt")
    clone_of(task.project).tip()
    with monkeypatch.context() as patch:
        patch.setattr(Clone, "tip", unreachable)
        workers.drain()
    assert (fresh(task).status, fresh(task).why_waiting) == ("merging", "The network is down.")

    land(workers, task)


def test_after_the_machine_has_slept_a_worker_keeps_its_own_leases_and_others_lose_theirs(db):
    with hold_lease("ours") as hold:
        ours = Lease.objects.values().get()
        Lease.objects.create(**ours | {"id": 1, "name": "theirs", "host": "elsewhere"})
        remove_dead_leases()
        assert Lease.objects.count() == 2

        Lease.objects.update(expires_at=timezone.now() - timedelta(hours=8))
        remove_dead_leases()

        assert Lease.objects.get().pk == hold.id
