import pytest

from agents.access.operations import OPERATIONS, operation, perform
from agents.access.permissions import Permissions, levels_of
from agents.models import AdminRequest, Allowance
from agents.policies import change_policy
from missioncontrol.actor import OPERATOR
from missions.models import Task
from notifications.models import Event
from tests.agents.racing import at_once
from tests.factories import make_agent, make_project, make_task


@pytest.fixture
def project(workers, repository):
    return make_project(repository)


def as_agent(api, agent):
    return api.using(api.post(f"/api/agents/{agent.pk}/tokens")["token"])


def test_an_override_beats_the_role_which_beats_the_default_and_the_unlisted_is_denied(db):
    change_policy(Permissions, {"roles": {"Intern": {"create_task": "Requestable", "remember": "denied"}}}, by=OPERATOR)

    levels = levels_of(make_agent(role="intern", permissions={"remember": "allowed"}))

    assert [levels[name] for name in ("remember", "create_task", "propose_mission", "administer")] == [
        "allowed",
        "requestable",
        "allowed",
        "denied",
    ]


def test_a_requestable_call_is_stored_and_approval_carries_it_out_once(api, project):
    agent = as_agent(api, make_agent(project, name="Joe", permissions={"create_task": "requestable"}))

    asked, again = (agent.send("POST", "/api/tasks", project=project.pk, title="Tidy up") for _ in range(2))
    assert (asked.status_code, asked.json(), Task.objects.count()) == (202, again.json(), 0)

    path = f"/api/admin-requests/{asked.json()['admin_request']}/approve"
    assert agent.send("POST", path).status_code == 403
    assert api.post(path)["arguments"] == {"project": project.pk, "title": "Tidy up"}
    assert api.send("POST", path).status_code == 409
    assert list(Task.objects.values_list("title", "created_by")) == [("Tidy up", "Joe")]


def test_equal_calls_at_once_make_one_request(db):
    by = make_agent().as_actor()

    at_once(*[lambda: perform("record_decision", {"title": "Use tabs", "text": "They are shorter."}, by=by)] * 4)

    assert AdminRequest.objects.count() == 1


def test_an_agent_cannot_create_work_elsewhere_force_it_or_do_what_it_is_denied(api, project):
    outsider, insider = as_agent(api, make_agent()), as_agent(api, make_agent(project))
    denied = as_agent(api, make_agent(project, permissions={"create_task": "denied"}))
    body = {"project": project.pk, "title": "Sneak in"}

    assert outsider.send("POST", "/api/tasks", **body).json()["gate"] == "project_assignment"
    assert insider.send("POST", "/api/tasks", **body, force=True).status_code == 403
    assert denied.send("POST", "/api/tasks", **body).status_code == 403
    assert not Task.objects.exists()


def test_an_allowance_runs_out_with_one_notice_and_only_the_operator_refills_it(api, project):
    member = make_agent(project)
    Allowance.objects.filter(pk=member.allowance_id).update(size=2)
    agent, refill = as_agent(api, member), f"/api/allowances/{member.allowance_id}/refill"

    answers = [agent.send("POST", "/api/tasks", project=project.pk, title=f"Job {n}").json() for n in range(4)]
    assert [answer.get("gate") for answer in answers] == [None, None, "allowance", "allowance"]
    assert Event.objects.filter(kind="allowance_exhausted").count() == 1
    assert agent.send("POST", refill).status_code == 403

    api.post(refill)
    assert agent.post("/api/tasks", project=project.pk, title="Job 5")["status"] == "queued"


def test_an_agent_cannot_cancel_retry_or_build_on_the_tasks_of_another_project(api, project, repository):
    own = make_project(repository)
    agent, task = as_agent(api, make_agent(own, permissions={"administer": "allowed"})), make_task(project)

    for name in ("cancel_task", "retry_task"):
        assert agent.send("POST", f"/api/operations/{name}", task=task.pk).json()["gate"] == "project_assignment"
    assert agent.send("POST", "/api/tasks", project=own.pk, title="Peek", depends_on=[task.pk]).status_code == 400


def test_an_agents_retry_draws_on_its_allowance(api, project):
    member, task = make_agent(project, permissions={"administer": "allowed"}), make_task(project)
    Allowance.objects.filter(pk=member.allowance_id).update(size=1)
    agent, gates = as_agent(api, member), []

    for _ in range(2):
        api.post(f"/api/tasks/{task.pk}/cancel")
        gates.append(agent.send("POST", "/api/operations/retry_task", task=task.pk).json().get("gate"))

    assert gates == [None, "allowance"]


def test_an_operation_cannot_take_the_name_of_another():
    first = OPERATIONS["create_task"]

    with pytest.raises(ValueError, match="already"):
        operation("create_task", permission=None)(first.function)

    assert OPERATIONS["create_task"] is first
