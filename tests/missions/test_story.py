import pytest

from agents.models import Run
from notifications.models import Event
from tests.factories import fresh, make_agent, make_project, make_provider, make_task
from tests.fakes.model_server import call

BREAKS_IT_AT_FIRST = 'echo hi > hi.txt; if [ "$MISSIONCONTROL_ATTEMPT" = 1 ]; then touch broken; else rm broken; fi'


def kinds(story):
    return [(entry["kind"], entry["ok"]) for entry in story["entries"]]


def test_a_landed_commit_tells_who_asked_each_attempt_check_and_verdict(api, workers, repository):
    project = make_project(repository, review="human", check_command="ls; sh check.sh")
    make_agent(project, name="Tony", command=BREAKS_IT_AT_FIRST)
    task = make_task(project, "Say hi")
    workers.drain()
    assert api.get("/api/why", about=task.pk)["why_waiting"] == "It waits for your review."
    api.post(f"/api/tasks/{task.pk}/approve", note="Lovely.")
    workers.drain()

    story = api.get("/api/why", about=repository.tip()[:8])

    assert (story["subject"], story["id"], story["status"], story["cost_usd"]) == ("task", task.pk, "done", "0")
    assert kinds(story) == [
        ("task_created", None),
        *[("run_started", None), ("run_ended", True), ("check", False), ("task_failed", None)],
        *[("run_started", None), ("run_ended", True), ("check", True), ("review_needed", None)],
        *[("review_approved", True), ("check", True), ("task_completed", True)],
    ]
    assert story["entries"][0]["text"].endswith("was asked for by the operator.")
    assert "broken" in story["entries"][3]["detail"]
    assert story["entries"][-3]["detail"] == "Lovely."
    assert fresh(task).merged_commit[:10] in story["entries"][-1]["text"]

    Event.objects.all().delete()
    assert len(api.get("/api/why", about=f"Task #{task.pk}")["entries"]) == len(story["entries"]) - 2
    run = api.get("/api/why", about=f"run:{Run.objects.last().pk}")
    assert kinds(run) == [("task_created", None), ("run_started", None), ("run_ended", True)]


@pytest.mark.parametrize(
    ("about", "status"),
    [("", 400), ("agent 1", 400), ("task abc", 400), ("task " + "9" * 30, 400), ("7", 404), ("abcdef1", 404)],
)
def test_what_has_no_story_is_explained(api, about, status):
    assert api.client.get("/api/why", {"about": about}).status_code == status


def test_a_mission_tells_who_proposed_and_approved_it_and_so_do_its_tasks(api, workers, repository):
    project = make_project(repository, review="human")
    agent = make_agent(project, name="Tony", command="touch new.txt")
    mission = api.post("/api/missions", project=project.pk, title="Tidy up", proposer=agent.pk, steps=["Add a file"])
    about = f"mission {mission['id']}"
    assert api.get("/api/why", about=about)["why_waiting"] == "It waits for your approval."

    api.post(f"/api/missions/{mission['id']}/approve")
    workers.drain()

    story = api.get("/api/why", about=about)
    assert story["why_waiting"].endswith("(Add a file): It waits for your review.")
    for told in (story, api.get("/api/why", about=story["entries"][-1]["task"])):
        texts = {entry["kind"]: entry["text"] for entry in told["entries"]}
        assert "Tony" in texts["mission_proposed"]
        assert "the operator" in texts["mission_approved"]
        assert "Tony began attempt 1" in texts["run_started"]


def test_a_mission_tells_why_it_waits_to_be_planned_and_then_who_planned_it(api, workers, repository, model_server):
    project = make_project(repository)
    make_agent(project, name="Lena", type="lead", worker_enabled=False, provider=make_provider(model_server))
    model_server.script(call("plan_mission", steps=["Add a file"]))
    about = f"mission {api.post('/api/missions', project=project.pk, title='Tidy up', approve=True)['id']}"
    assert api.get("/api/why", about=about)["why_waiting"] == "It waits to be planned."

    workers.drain()

    [began] = [entry for entry in api.get("/api/why", about=about)["entries"] if entry["kind"] == "run_started"]
    assert began["text"].startswith("Lena began the think")
