from decimal import Decimal

from missions.models import Mission, Task
from missions.planning.reading import why_waiting
from tests.factories import fresh, make_agent, set_limits
from tests.fakes.model_server import call, hang, say


def approved(api, project, **fields):
    mission = api.post("/api/missions", project=project.pk, title="Speed it up", approve=True, **fields)
    return Mission.objects.get(pk=mission["id"])


def titles():
    return list(Task.objects.order_by("pk").values_list("title", flat=True))


def test_the_lead_plans_a_mission_without_steps_at_the_missions_cost(api, workers, project, lead, model_server):
    make_agent(project, type="lead", role="CEO", provider=lead.provider, worker_enabled=False)
    model_server.script(
        call("plan_mission", steps=[{"title": "Measure", "depends_on": [2]}, "Cache"]),
        call("plan_mission", steps=["Measure", "Cache"]),
    )
    mission = approved(api, project, description="Pages take a second.")

    workers.drain()

    first, second = model_server.requests
    assert "Pages take a second." in first.last
    assert {"write_file", "shell", "propose_mission"}.isdisjoint(first.tool_names)
    assert "in a circle" in second.last
    assert (titles(), fresh(mission).plan_note) == (["Measure", "Cache"], "Chad planned it.")
    assert fresh(mission).cost_usd == model_server.dollars(3, 15) > 0


def test_with_nobody_to_plan_it_the_mission_is_one_task_and_says_why(api, workers, project):
    make_agent(project, command="touch faster")
    mission = approved(api, project)

    workers.drain()

    assert (fresh(mission).status, titles()) == ("completed", ["Speed it up"])
    assert fresh(mission).plan_note.startswith("No agent on the project can plan")


def test_a_lead_that_never_gives_a_plan_is_tried_a_bounded_number_of_times(api, workers, project, lead, model_server):
    set_limits(max_attempts=2)
    model_server.respond(lambda _: say("I would rather not."))
    mission = approved(api, project)

    workers.drain()

    assert (lead.runs.count(), titles()) == (2, ["Speed it up"])
    assert fresh(mission).plan_note.startswith("Chad could not plan it")


def test_a_missions_cap_holds_it_until_the_operator_raises_it(api, workers, project, lead, model_server):
    model_server.script(
        call("plan_mission", steps=["One"]), call("shell", command="touch a"), call("submit", summary="A")
    )
    mission = approved(api, project, max_usd="0.0001")
    workers.drain()
    assert "The cap on the mission “Speed it up”" in why_waiting(mission)
    assert not model_server.requests

    api.patch(f"/api/agents/{lead.pk}", worker_enabled=True)
    api.patch(f"/api/missions/{mission.pk}", max_usd=5)
    workers.drain()

    assert fresh(mission).status == "completed"
    assert Decimal(api.get(f"/api/missions/{mission.pk}")["cost_usd"]) == model_server.dollars(3, 15)


def test_cancelling_a_mission_stops_its_planning(api, workers, project, lead, model_server):
    model_server.script(hang("Let me see"))
    mission = approved(api, project)
    workers.until(lambda: model_server.requests)
    assert why_waiting(mission) == "Chad is planning it."

    api.post(f"/api/missions/{mission.pk}/cancel")
    workers.drain()

    assert (fresh(mission).status, fresh(mission).planning.status, titles()) == ("cancelled", "cancelled", [])


def test_leaving_out_the_steps_is_no_way_round_the_auto_approval_limit(api, workers, project, lead, model_server):
    api.patch("/api/policies/auto_approval", enabled=True, max_steps=1)
    model_server.script(call("plan_mission", steps=["A", "B"]), call("plan_mission", steps=["Both"]))
    api.post("/api/missions", project=project.pk, title="Unattended")

    workers.drain()

    assert titles() == ["Both"]
