import pytest

from agents.access.operations import perform
from agents.models import Memory
from missioncontrol.actor import Actor
from missions.models import Mission, Task
from tests.factories import make_agent


@pytest.fixture
def mission(project, api, workers):
    """Three steps have each added a line to one file, and a fourth has yet to start."""
    make_agent(project, command="echo $MISSIONCONTROL_TASK_ID >> README.md")
    idle = make_agent(project, command="true", worker_enabled=False)
    steps = ["Add apples", "Add pears", "Add plums", {"title": "Add figs", "assignee": idle.pk}]
    mission = api.post("/api/missions", project=project.pk, title="Fruit", steps=steps)
    api.post(f"/api/missions/{mission['id']}/approve")
    workers.drain()
    return f"/api/missions/{mission['id']}"


def test_a_mission_is_reverted_newest_first_and_its_authors_learn_why(mission, api, workers, repository):
    repository.commit({"unrelated": "kept\n"})

    answer = api.post(f"{mission}/revert", note="Nobody wants fruit.")
    workers.drain()

    assert (answer["status"], answer["steps"][3]["status"], len(answer["reverts"])) == ("cancelled", "cancelled", 3)
    assert repository.log()[:3] == ["Revert “Add apples”", "Revert “Add pears”", "Revert “Add plums”"]
    assert (repository.read("README.md"), repository.read("unrelated")) == ("Hello\n", "kept\n")
    assert "Nobody wants fruit." in Memory.objects.get(kind="lesson").body
    assert api.send("post", f"{mission}/revert").status_code == 409


def test_a_step_that_is_being_reverted_already_goes_first_and_only_once(mission, api, workers, repository):
    api.post(f"/api/tasks/{Task.objects.get(title='Add plums').pk}/revert")

    api.post(f"{mission}/revert")
    workers.drain()

    assert list(Task.objects.exclude(reverts=None).values_list("status", flat=True)) == ["done"] * 3
    assert repository.read("README.md") == "Hello\n"


def test_an_agent_can_only_ask_for_a_revert(mission, project, api, workers, repository):
    agent = make_agent(project, command="true", worker_enabled=False, permissions={"administer": "allowed"})

    asked = perform(
        "revert_mission", {"mission": Mission.objects.get().pk}, by=Actor("agent", agent.name, agent.pk)
    ).row
    workers.drain()
    assert not Task.objects.exclude(reverts=None)

    api.post(f"/api/admin-requests/{asked.pk}/approve")
    workers.drain()
    assert repository.read("README.md") == "Hello\n"
