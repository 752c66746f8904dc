import pytest

from missioncontrol.errors import Forbidden
from missions.recovery import keep_files
from tests.factories import fresh, make_agent, make_project, make_task
from tests.missions.crashing import HANGS_AT_FIRST, crash


@pytest.fixture
def held(workers, repository):
    project = make_project(repository, hold_crashed_work=True)
    task = make_task(project, assignee=make_agent(project, command=HANGS_AT_FIRST).pk)
    case = crash(workers)
    workers.drain()
    return fresh(task), f"/api/recovery-cases/{case.pk}"


def test_a_reassigned_case_is_finished_by_the_other_agent_with_the_same_work(api, workers, repository, held):
    task, case = held
    assert task.status == "blocked"
    assert "holds crashed work" in task.why_waiting
    outsider, other = make_agent(command="true"), make_agent(task.project, name="Ada", command="cat > ada.txt")
    assert api.send("post", f"{case}/reassign", agent=outsider.pk).json()["gate"] == "project_assignment"

    assert api.post(f"{case}/reassign", agent=other.pk, note="Mind the gap.")["status"] == "resolved"
    workers.drain()

    assert repository.read("half.txt") == "half\n"
    assert "Mind the gap." in repository.read("ada.txt")
    assert "I am nearly done" in repository.read("ada.txt")
    assert "already resolved" in api.send("post", f"{case}/reassign", agent=other.pk).json()["detail"]


def test_reassigning_stops_the_run_that_has_resumed_the_task(api, workers, repository):
    project = make_project(repository)
    task = make_task(project, assignee=make_agent(project, command=f"{HANGS_AT_FIRST}sleep 600").pk)
    case = f"/api/recovery-cases/{crash(workers).pk}"
    workers.until(task.attempts.filter(number=2, run__status="running").exists)
    assert "only while it is queued, blocked or failed" in api.send("post", f"{case}/keep", paths=[]).json()["detail"]

    api.post(f"{case}/reassign", agent=make_agent(project, name="Ada", command="touch ada.txt").pk)
    workers.drain()

    assert "Author: Ada" in repository.git("log", "-1")
    assert repository.read("half.txt") == "half\n"


@pytest.mark.parametrize("paths", [["half.txt"], []])
def test_only_the_kept_files_land(api, workers, repository, held, paths):
    task, case = held
    assert api.get(case)["partial_files"] == ["README.md", "half.txt"]
    assert "typo.txt is not among" in api.send("post", f"{case}/keep", paths=["typo.txt"]).json()["detail"]
    with pytest.raises(Forbidden):
        keep_files(api.get(case)["id"], paths, by=task.assignee.as_actor())

    api.post(f"{case}/keep", paths=paths)
    workers.drain()

    assert repository.git("diff", "--name-only", "HEAD~").split() == [*paths, "prompt.txt"]
    assert "discarded on purpose:\n- README.md" in repository.read("prompt.txt")


def test_attached_remains_land_with_the_other_task_on_a_branch_that_has_moved(api, workers, repository, held):
    task, case = held
    repository.commit({"moved.txt": "moved\n"})
    heir = make_task(task.project, assignee=make_agent(task.project, command="cat > heir.txt").pk)
    assert api.send("post", f"{case}/attach", task=task.pk).status_code == 400

    api.post(f"{case}/attach", task=heir.pk)
    workers.drain()

    assert (fresh(heir).status, fresh(task).status) == ("done", "blocked")
    assert repository.git("diff", "--name-only", "HEAD~").split() == ["README.md", "half.txt", "heir.txt"]
    assert "I am nearly done" in repository.read("heir.txt")
    assert task.assignee_id in fresh(heir).contributor_ids
