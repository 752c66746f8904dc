import json
from datetime import timedelta

import pytest
from django.db.models import F

from agents.models import RecoveryCase, Run
from missions.models import Mission, Task, Thought
from missions.planning.dispatch import start_thoughts
from tests.factories import fresh, make_agent, make_task, set_limits
from tests.fakes.model_server import call, hang, say


@pytest.fixture
def thinker(api, lead, model_server):
    api.patch(f"/api/agents/{lead.pk}", think_interval_minutes=60)
    model_server.respond(lambda _: say("Nothing to do."))
    return lead


@pytest.fixture
def later(workers):
    """Let time pass and the schedule run, and count all the think runs so far."""

    def let_pass(minutes=61):
        Thought.objects.update(checked_at=F("checked_at") - timedelta(minutes=minutes))
        workers.run("missions.jobs.keep_schedules")
        return Run.objects.filter(kind="think").count()

    return let_pass


def test_twenty_agents_think_once_each_on_a_day_in_which_nothing_changes(api, project, thinker, model_server, later):
    for _ in range(19):
        make_agent(project, provider=thinker.provider, model="fake-model", think_interval_minutes=5)
    model_server.script(call("propose_mission", title="Add a licence"))

    assert later() == 20
    assert [later(), later(24 * 60)] == [20, 20]
    assert (len(model_server.requests), Mission.objects.count()) == (21, 1)


def test_a_persons_commit_is_news_once_the_interval_is_over(thinker, repository, model_server, later):
    later()
    repository.commit({"new.txt": "Fresh\n"})
    model_server.script(call("read_file", path="new.txt"))

    assert [later(59), later(2), later()] == [1, 2, 2]
    assert "Fresh" in model_server.requests[-1].last


def test_work_that_an_agent_set_off_by_itself_is_not_news_to_it(api, project, thinker, model_server, later):
    make_agent(project, command="touch $MISSIONCONTROL_TASK_ID")
    api.patch("/api/policies/auto_approval", enabled=True)
    model_server.script(call("propose_mission", title="Two files", steps=["One", "Two"]))

    later()

    assert Mission.objects.get().status == "completed"
    assert later() == 1


def test_a_cycle_is_shown_failures_rejections_and_its_last_conclusion(
    api, workers, project, thinker, model_server, later
):
    model_server.script(call("propose_mission", title="Rewrite it in Rust"), say("It is slow."))
    later()
    api.post(f"/api/missions/{Mission.objects.get().pk}/reject", note="We stay with Python.")
    set_limits(max_attempts=1)
    make_agent(project, command="echo out of cheese; exit 1")
    make_task(project, "Doomed")
    workers.drain()

    assert later() == 2

    request = model_server.requests[-1]
    assert all(text in request.last for text in ("We stay with Python.", "out of cheese", "It is slow."))
    assert {"read_file", "grep", "propose_mission"} <= set(request.tool_names)
    assert {"write_file", "edit_file", "shell", "create_task", "plan_mission"}.isdisjoint(request.tool_names)
    assert not any(name in json.dumps(request.body["tools"]) for name in ("force", "max_usd", "proposer"))


def test_think_now_needs_no_news_is_not_doubled_and_waits_while_all_is_stopped(api, workers, thinker, later):
    later()
    api.post("/api/stop")
    first, second = (api.post(f"/api/agents/{thinker.pk}/think")["results"][0]["id"] for _ in range(2))
    workers.drain()
    assert first == second
    assert "stopped" in api.get(f"/api/thoughts/{first}")["why_waiting"]

    api.post("/api/resume")
    workers.drain()

    assert api.get(f"/api/thoughts/{first}")["summary"] == "Nothing to do."
    assert thinker.runs.count() == 2


def test_a_cycle_survives_a_shutdown_and_lost_jobs(api, workers, thinker, model_server):
    model_server.script(hang("Hmm"))
    api.post(f"/api/agents/{thinker.pk}/think")
    workers.until(lambda: model_server.requests)
    workers.shut_down()
    workers.lose_jobs()

    workers.until(lambda: Thought.objects.get().status == "done", sweeping=True)

    assert Thought.objects.get().failures == 0


def test_a_cycle_whose_worker_vanished_is_taken_up_again(api, workers, thinker):
    api.post(f"/api/agents/{thinker.pk}/think")
    start_thoughts()
    workers.lose_jobs()
    Run.objects.update(status="running")

    workers.until(lambda: Thought.objects.get().status == "done", sweeping=True)

    assert list(thinker.runs.order_by("pk").values_list("status", flat=True)) == ["crashed", "succeeded"]


def test_a_command_thinks_read_only_and_one_that_fails_is_not_retried_without_news(project, later):
    agent = make_agent(project, command="touch scribble", think_interval_minutes=1)

    assert [later(), later()] == [3, 3]
    assert (Thought.objects.get().status, RecoveryCase.objects.count(), Task.objects.count()) == ("failed", 1, 0)
    assert fresh(agent).paused_reason == ""


def test_a_cycle_stops_at_its_cap_and_is_not_repeated(thinker, model_server, later):
    set_limits(max_run_usd="0.0001")

    assert [later(), later()] == [1, 1]
    assert not model_server.requests
    assert "cap" in Thought.objects.get().summary


def test_an_agent_without_a_project_cannot_think(api):
    answer = api.send("post", f"/api/agents/{make_agent().pk}/think")

    assert (answer.status_code, answer.json()["gate"]) == (409, "project_assignment")


def test_a_proposal_that_is_cut_off_is_asked_for_again(thinker, model_server, later):
    proposal = call("propose_mission", title="Add a licence")
    model_server.script(proposal.but(output_tokens=100_000), proposal)

    later()

    assert Mission.objects.get().title == "Add a licence"
