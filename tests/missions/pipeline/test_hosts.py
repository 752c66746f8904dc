"""Several hosts, played in turn by one process. `tests/system/test_hosts.py` has real ones."""

import io
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.models import Host, Lease, RecoveryCase
from agents.runs import hosts
from agents.runs.leases import this_host
from missioncontrol.actor import OPERATOR
from missions.git import Clone, MustWait
from missions.models import Attempt, BundlePart, Merge, Task
from missions.pipeline import sharing
from missions.pipeline.workspace import clone_of
from missions.tasks.bundles import bundle_work
from missions.tasks.decisions import approve_task, cancel_task, reject_task, retry_task, revert_task
from missions.tasks.reading import diff_of
from tests.factories import fresh, make_agent, make_project, make_provider, make_task
from tests.fakes.model_server import call, say
from tests.missions.crashing import HANGS_AT_FIRST, wait_until_it_hangs
from tests.repositories import Repository

LONG_AGO = timedelta(days=1)


@pytest.fixture
def remote(repository, tmp_path):
    repository.git("clone", "--quiet", "--bare", ".", str(tmp_path / "remote.git"))
    return Repository(tmp_path / "remote.git")


def remote_project(remote, **fields):
    return make_project(remote, repo=f"file://{remote.path}", **fields)


def lose_other_hosts():
    Host.objects.exclude(key=this_host()).update(seen_at=timezone.now() - LONG_AGO)


def crash_here(workers):
    Lease.objects.filter(name__startswith="task:").delete()
    workers.drain()


def land(workers, task):
    workers.until(lambda: fresh(task).status == "done", sweeping=True)
    workers.drain()


def test_each_stage_of_a_task_can_happen_on_another_host(workers, become, remote, monkeypatch):
    monkeypatch.setattr(sharing, "PART_BYTES", 100)
    project = remote_project(remote, review="human", check_command="sh check.sh")
    make_agent(project, command='echo "round $MISSIONCONTROL_ATTEMPT" >> README.md')
    task = make_task(project)
    workers.drain()

    become("reader")
    assert "+round 1" in diff_of(fresh(task))
    become("downloader")
    with bundle_work(fresh(task)) as bundle:
        assert bundle.seek(0, io.SEEK_END) > 100
    become("second author")
    reject_task(task.pk, by=OPERATOR)
    workers.drain()
    become("merger")
    approve_task(task.pk, by=OPERATOR)
    workers.drain()

    assert remote.read("README.md") == "Hello\nround 1\nround 2\n"
    assert not BundlePart.objects.exists()
    become("reader")
    assert "+round 2" in diff_of(fresh(task))
    become("reverter")
    revert_task(task.pk, by=OPERATOR)
    workers.drain()
    assert remote.read("README.md") == "Hello\n"


def test_another_host_reviews_and_chats_about_the_work(workers, become, remote, model_server, api, settings):
    project = remote_project(remote, review="agent")
    make_agent(project, command="echo Goodbye > README.md")
    task = make_task(project)
    workers.drain()
    model_server.script(call("read_file", path="README.md"), say("Read it."), call("verdict", approved=True))
    fields = {"provider": make_provider(model_server), "model": "fake-model"}

    become("talker")
    api = api.using(settings.HOME.operator_token())
    talk = api.post("/api/conversations", agent=make_agent(project, worker_enabled=False, **fields).pk, task=task.pk)
    api.post(f"/api/conversations/{talk['id']}/messages", text="What does it say?")
    workers.drain()
    become("reviewer")
    make_agent(project, role="reviewer", **fields)
    land(workers, task)

    assert "Goodbye" in str(model_server.requests[1].tool_results)
    assert "+Goodbye" in model_server.requests[2].last


def test_a_merge_that_a_lost_host_decided_is_carried_out_by_another(workers, become, remote, monkeypatch):
    def unreachable(*_):
        raise MustWait("The remote is out of reach.")

    project = remote_project(remote)
    make_agent(project, command="touch feature")
    task = make_task(project)
    with monkeypatch.context() as patch:
        patch.setattr(Clone, "publish", unreachable)
        workers.drain()
    decided = Merge.objects.get(status="pending").new_tip
    BundlePart.objects.update(created_at=timezone.now() - LONG_AGO)
    sharing.drop_unneeded_bundles()

    become("other")
    Task.objects.update(not_before=None)
    land(workers, task)

    assert remote.tip() == decided


def test_a_host_lost_for_good_costs_only_the_edits_since_its_last_snapshot(workers, become, remote, settings):
    settings.SNAPSHOT_SECONDS = 0.1
    litter = "git init -q nested; touch nested/file; mkdir build; touch build/CACHEDIR.TAG; rm check.sh"
    project = remote_project(remote)
    make_agent(project, command=f'[ "$MISSIONCONTROL_ATTEMPT" = 2 ] || {{ {litter}; }}{HANGS_AT_FIRST}')
    task = make_task(project)
    wait_until_it_hangs(workers)
    clone = clone_of(project)
    workers.until(
        lambda: (saved := Attempt.objects.get().commit) and clone.files(saved).find("README.md") != b"Hello\n"
    )
    assert (clone.folder / "slots/work-1/worktree/nested/.git").exists()
    assert BundlePart.objects.count() == 1
    crash_here(workers)

    become("other")
    workers.sweep()
    assert "Its last edits are on" in fresh(task).why_waiting
    lose_other_hosts()
    land(workers, task)

    assert RecoveryCase.objects.get().partial_files == ["README.md", "check.sh", "half.txt"]
    assert remote.git("ls-tree", "--name-only", "main").split() == ["README.md", "half.txt", "prompt.txt"]


def test_a_host_that_restarts_saves_its_own_last_edits(workers, become, remote):
    project = remote_project(remote)
    make_agent(project, command=HANGS_AT_FIRST)
    task = make_task(project)
    wait_until_it_hangs(workers)
    crash_here(workers)
    become("other")
    workers.sweep()
    assert Attempt.objects.get().open

    become("main")
    workers.drain()

    assert (fresh(task).status, remote.read("half.txt")) == ("done", "half\n")


def test_work_that_can_be_retried_keeps_its_bundle_and_the_rest_are_dropped(workers, become, remote, settings):
    project = remote_project(remote, review="human", check_command="test -e 2")
    make_agent(project, command='touch "$MISSIONCONTROL_ATTEMPT"')
    task = make_task(project)
    workers.drain()
    cancel_task(task.pk, by=OPERATOR)
    assert BundlePart.objects.count() == 2

    BundlePart.objects.update(created_at=timezone.now() - LONG_AGO)
    workers.run("missions.jobs.tidy")

    assert BundlePart.objects.get().commit == fresh(task).work_commit
    become("restored", main=True)
    settings.SEVERAL_HOSTS = False
    retry_task(task.pk, by=OPERATOR)
    workers.drain()
    assert [change.path for change in clone_of(project).changes(remote.tip(), fresh(task).work_commit)] == list("123")


def test_a_project_on_a_path_waits_for_the_main_host_and_says_so(workers, become, repository):
    project = make_project(repository)
    make_agent(project, command='touch "$MISSIONCONTROL_TASK_ID"')
    workers.drain()
    become("other")
    started = make_task(project)
    workers.drain()
    assert [name for name, *_ in become.parked] == ["missions.jobs.execute"]

    lose_other_hosts()
    waiting = make_task(project)
    workers.sweep()
    assert [fresh(task).why_waiting for task in (started, waiting)] == [hosts.MAIN_IS_GONE] * 2

    assert "The main host has no worker" in hosts.check_hosts().detail

    become("restored", main=True)
    assert hosts.check_hosts().ok
    land(workers, started)
    land(workers, waiting)


def test_a_host_that_is_short_of_disk_leaves_runs_to_one_that_is_not(workers, become, remote, monkeypatch):
    project = remote_project(remote)
    make_agent(project, command="touch feature")
    with monkeypatch.context() as patch:
        patch.setattr(hosts, "MIN_FREE_DISK", float("inf"))
        become("full")
        task = make_task(project)
        workers.drain()
        assert Attempt.objects.get().host == ""

    become("main")
    workers.drain()

    assert (fresh(task).status, Attempt.objects.get().host) == ("done", this_host())


def test_the_vault_and_backups_stay_on_the_main_host_and_every_host_is_tidied(workers, become, settings):
    main = hosts.queue_of(this_host())
    become("other")

    for name in ("agents.jobs.sync_vault", "missions.jobs.keep_house", "missions.jobs.tidy"):
        workers.run(name)

    assert [(name, queue) for name, _, queue in become.parked] == [
        ("agents.jobs.sync_vault", main),
        ("missions.jobs.keep_house", main),
        ("missions.jobs.tidy_host", main),
    ]
    assert not {"vault", "backups"} & {path.name for path in settings.HOME.path.iterdir()}


def test_a_single_host_stores_no_bundles(workers, remote):
    project = remote_project(remote, review="human")
    make_agent(project, command="touch feature")
    task = make_task(project)

    workers.drain()

    assert (fresh(task).status, BundlePart.objects.count(), Host.objects.count()) == ("in_review", 0, 0)
