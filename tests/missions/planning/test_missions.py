import pytest

from agents.models import Allowance
from missions.models import Mission, Task
from notifications.models import Event
from tests.factories import make_agent, make_task, set_limits

WRITES = "cat > prompt-$MISSIONCONTROL_TASK_ID.txt"


def propose(api, project, *steps, title="Tidy up", **fields):
    return api.post("/api/missions", project=project.pk, title=title, steps=steps, **fields)


def show(api, mission):
    return api.get(f"/api/missions/{mission['id']}")


def events(kind):
    return Event.objects.filter(kind=kind).count()


def test_steps_land_in_order_once_approved(api, workers, project, repository):
    make_agent(project, command=WRITES, max_concurrent_runs=3)
    mission = propose(api, project, "One", {"title": "Two", "priority": "URGENT"})
    workers.drain()
    assert (mission["why_waiting"], Task.objects.count()) == ("It waits for your approval.", 0)

    api.post(f"/api/missions/{mission['id']}/approve")
    again = api.send("post", f"/api/missions/{mission['id']}/approve")
    workers.drain()

    assert (again.status_code, again.json()["detail"]) == (409, "Tidy up is already approved.")
    mission = show(api, mission)
    assert (mission["status"], mission["why_waiting"]) == ("completed", "")
    assert [(step["status"], step["depends_on"]) for step in mission["steps"]] == [("done", []), ("done", [1])]
    assert repository.git("log", "-2", "--format=%s").split() == ["Two", "One"]
    assert "Done before this: One" in repository.read(f"prompt-{mission['steps'][1]['task']}.txt")
    assert (events("step_completed"), events("mission_completed")) == (2, 1)


def test_depends_on_names_steps_by_number_or_title_in_any_order(api, project):
    steps = [
        {"title": "Join", "depends_on": [2, "right"]},
        *({"title": t, "depends_on": []} for t in ("Left", "Right")),
    ]

    propose(api, project, *steps, approve=True)

    graph = {task.title: sorted(other.title for other in task.depends_on.all()) for task in Task.objects.all()}
    assert graph == {"Join": ["Left", "Right"], "Left": [], "Right": []}


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([{"title": "A", "depends_on": [2]}, "B"], "in a circle"),
        ([{"title": "A", "depends_on": [1]}], "in a circle"),
        (["A", {"title": "B", "depends_on": [0]}], "from 1 to 2"),
        (["A", "A", {"title": "B", "depends_on": ["A"]}], "does not name one step"),
        (["A", " "], "steps.1.title"),
        ([{"title": "A", "assignee": 999}], "no agent 999"),
        ([{"title": "A", "evidence": [999]}], "no artifact 999"),
    ],
)
def test_a_bad_plan_is_refused_whole(api, project, steps, cause):
    answer = api.send("post", "/api/missions", project=project.pk, title="Plan", steps=steps)

    assert answer.status_code == 400
    assert cause in answer.json()["detail"]
    assert not Mission.objects.exists()


def test_approval_survives_lookalike_steps_and_an_assignee_who_left(api, project):
    leaver = make_agent(project)
    mission = propose(api, project, "Add tests", {"title": "Add tests", "assignee": leaver.pk})
    make_task(project, "Add tests")
    leaver.delete()

    api.post(f"/api/missions/{mission['id']}/approve")

    assert list(Task.objects.filter(mission=mission["id"]).values_list("assignee", flat=True)) == [None, None]


def test_the_allowance_grows_with_the_steps(api, project):
    small, large = propose(api, project, "A"), propose(api, project, *map(str, range(30)), title="Large")

    assert [Allowance.objects.get(pk=mission["allowance"]).size for mission in (small, large)] == [35, 325]


@pytest.mark.parametrize("door", ["tasks", "missions"])
def test_a_failed_step_fails_the_mission_and_a_retry_resumes_it(api, workers, project, door):
    set_limits(max_attempts=1)
    agent = make_agent(project, command="exit 3")
    mission = propose(api, project, "One", "Two", approve=True)
    workers.drain()
    failed = show(api, mission)
    assert failed["status"] == "failed"
    assert "status 3" in failed["why_waiting"]

    api.patch(f"/api/agents/{agent.pk}", command=WRITES)
    api.post(f"/api/{door}/{mission['id'] if door == 'missions' else mission['steps'][0]['task']}/retry")
    workers.drain()

    assert show(api, mission)["status"] == "completed"
    assert (events("mission_failed"), events("mission_resumed")) == (1, 1)


def test_the_sweep_advances_a_mission_whose_wake_up_was_lost(api, workers, project):
    mission = propose(api, project, "One", "Two", approve=True)
    api.post(f"/api/tasks/{mission['steps'][0]['task']}/cancel")
    workers.lose_jobs()

    workers.sweep()
    assert show(api, mission)["status"] == "failed"

    api.post(f"/api/tasks/{mission['steps'][1]['task']}/cancel")
    workers.drain()
    assert show(api, mission)["status"] == "cancelled"


def test_cancelling_stops_the_running_step_and_drops_the_rest(api, workers, project, repository):
    make_agent(project, command="touch started; sleep 60")
    tip, mission = repository.tip(), propose(api, project, "One", "Two", approve=True)
    workers.until(lambda: show(api, mission)["status"] == "running")

    api.post(f"/api/missions/{mission['id']}/cancel", note="Not now.")
    workers.drain()

    mission = show(api, mission)
    assert [mission["status"], *(step["status"] for step in mission["steps"])] == ["cancelled"] * 3
    assert (repository.tip(), events("mission_failed")) == (tip, 0)
    assert "its mission is cancelled" in api.send("post", f"/api/tasks/{mission['steps'][0]['task']}/retry").text


def test_a_mission_that_does_not_move_gives_the_reason_of_the_task_in_front(api, workers, project):
    mission = propose(api, project, {"title": "Last", "depends_on": [2]}, {"title": "First", "depends_on": []})
    api.post(f"/api/missions/{mission['id']}/approve")
    workers.drain()

    mission = show(api, mission)
    assert mission["why_waiting"].startswith(f"Task {mission['steps'][1]['task']}: No agent on")
