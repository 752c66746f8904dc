import pytest

from missions.models import Mission
from notifications.models import Event
from tests.factories import make_agent, make_task


@pytest.fixture
def propose(api_of, project):
    """As an agent on the project."""
    agent = api_of(make_agent(project, worker_enabled=False))
    return lambda title, **fields: agent.send("post", "/api/missions", project=project.pk, title=title, **fields)


def gate(answer):
    assert answer.status_code == 409, answer.text
    return answer.json()["gate"]


def test_a_rejected_proposal_cannot_come_back_reworded_and_its_reason_is_given(api, propose):
    api.post(f"/api/missions/{propose('Fix the typos in the README').json()['id']}/reject", note="Not worth it.")

    again = propose("Correct README typos")

    assert gate(again) == "duplicate"
    assert "Not worth it." in again.json()["detail"]


def test_an_agents_step_may_resemble_another_missions_but_not_a_task_of_its_own(api, project, propose):
    make_task(project, "Remove dead code")
    api.post("/api/missions", project=project.pk, title="First", steps=["Add tests"], approve=True)

    assert propose("Second", steps=["Add tests"]).status_code == 201
    assert gate(propose("Third", steps=["Delete the dead code"])) == "duplicate"


def test_limits_on_open_work_hold_agents_and_not_the_operator(api, project, propose):
    api.patch("/api/policies/factory_limits", max_open_proposals=1, max_open_tasks=2)

    assert gate(propose("Long", steps=["A", "B", "C"])) == "open_work"
    assert propose("One").status_code == 201
    assert gate(propose("Two")) == "open_proposals"
    assert api.post("/api/missions", project=project.pk, title="Two", steps=["A", "B", "C"])["status"] == "proposed"


def test_an_agent_proposes_only_in_its_own_projects(api_of, project):
    answer = api_of(make_agent()).send("post", "/api/missions", project=project.pk, title="Elsewhere")

    assert gate(answer) == "project_assignment"


@pytest.mark.parametrize(
    "fields",
    [{"force": True}, {"approve": True}, {"max_usd": 9}, {"proposer": 999}, {"steps": [{"title": "A", "max_usd": 9}]}],
)
def test_an_agent_cannot_use_the_operators_arguments(propose, fields):
    assert propose("Mine", **fields).status_code == 403
    assert not Mission.objects.exists()


def test_an_agent_with_the_permission_approves_others_proposals_only(api, api_of, project):
    boss = make_agent(project, permissions={"approve_mission": "allowed"})
    own, other = (
        api.post("/api/missions", project=project.pk, title=f"By {proposer}", steps=["A"], proposer=proposer)["id"]
        for proposer in (boss.pk, None)
    )

    assert api_of(boss).send("post", f"/api/missions/{own}/approve").status_code == 403
    assert api_of(make_agent(project)).send("post", f"/api/missions/{other}/approve").status_code == 403
    assert api_of(boss).post(f"/api/missions/{other}/approve")["unattended"]


def test_auto_approval_is_off_by_default_and_runs_out_until_the_operator_approves(api, propose):
    assert propose("Before", steps=["A"]).json()["status"] == "proposed"
    api.patch("/api/policies/auto_approval", enabled=True, max_in_a_row=2, max_steps=1)
    assert "max_steps" in propose("Long", steps=["A", "B"]).json()["why_waiting"]

    missions = [propose(f"Mission {number}", steps=["A"]).json() for number in range(4)]

    assert [mission["status"] for mission in missions] == ["approved", "approved", "proposed", "proposed"]
    assert Event.objects.filter(kind="allowance_exhausted").count() == 1
    api.post(f"/api/missions/{missions[2]['id']}/approve")
    assert propose("After", steps=["A"]).json()["status"] == "approved"
