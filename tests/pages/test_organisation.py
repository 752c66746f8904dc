from datetime import UTC, datetime, timedelta
from decimal import Decimal
from html.parser import HTMLParser

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.access.permissions import levels_of
from agents.access.tokens import actor_for
from agents.models import Agent, ApiToken, Memory, Project, Provider, Run
from agents.money.budgets import ExecutionLimits
from agents.policies import POLICIES, Locale, change_policy
from agents.starter import ensure_ceo
from missioncontrol.actor import OPERATOR
from missions.models import Mission, Routine, Step, Task
from missions.pages.graph import draw_steps
from missions.planning.factory import NewMission, propose_mission
from tests.factories import fresh, make_agent, make_project, make_provider, make_task
from tests.pages.organisation import PAGES, list_paths, organise
from tests.scene import add_run


class Filled(HTMLParser):
    """What a browser would send for a page's forms, left as they are."""

    def __init__(self, response):
        super().__init__()
        self.values, self.open = {}, None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag in ("select", "textarea") and "name" in given:
            self.open = (tag, given["name"])
        elif tag == "option" and self.open and ("selected" in given or self.open[1] not in self.values):
            self.values[self.open[1]] = given["value"]
        elif tag == "input" and (given.get("type") != "checkbox" or "checked" in given):
            self.values[given["name"]] = given.get("value", "on" if "checked" in given else "")

    def handle_data(self, text):
        if self.open and self.open[0] == "textarea":
            self.values[self.open[1]] = text.removeprefix("\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open = None


@pytest.fixture
def submit(dashboard):
    return lambda page, action, **changes: dashboard.post(action, Filled(dashboard.get(page)).values | changes)


@pytest.fixture
def project(workers, repository):
    return make_project(repository, secrets={"STRIPE_KEY": "sk-test-hidden"}, copy_files=[".env"], max_daily_usd=3)


def count_queries(dashboard, scene):
    counts = {}
    for name, path in list_paths(scene).items():
        assert PAGES[name][1] in dashboard.get(path).text, path
        with CaptureQueriesContext(connection) as queries:
            dashboard.get(path)
        counts[name] = len(queries)
    return counts


def test_each_page_shows_its_subject_in_a_number_of_queries_that_does_not_grow(dashboard, scene, repository):
    pinned = {path: queries for path, (queries, _) in PAGES.items()}
    assert count_queries(dashboard, organise(scene)) == pinned

    for name in ("Returns", "Coupons", "Gift cards"):
        agent = make_agent(scene.project, make_project(repository), reports_to=scene.ada)
        add_run(make_task(scene.project, f"{name} in the cart"), agent, status="running")
        propose_mission(NewMission(project=scene.project.pk, title=name, steps=["One", "Two"]), by=OPERATOR)

    assert count_queries(dashboard, scene) == pinned


def test_saving_a_form_untouched_changes_nothing_and_shows_no_secret(dashboard, submit, project, model_server):
    provider = make_provider(model_server, prices={"m": {"input": 1, "output": 2}})
    agent = make_agent(project, runtime="codex", credential="hidden-credential", permissions={"remember": "denied"})
    proxies = {"no_proxy": "localhost", "NO_PROXY": "localhost"}
    Project.objects.update(services=["redis", {"name": "postgresql", "timeout_seconds": 5, "variables": proxies}])
    for row, page, action in [
        (project, f"/projects/{project.pk}/edit", f"/projects/{project.pk}/save"),
        (agent, f"/agents/{agent.pk}/edit", f"/agents/{agent.pk}/save"),
        (provider, f"/settings/providers/{provider.pk}", f"/settings/providers/{provider.pk}/save"),
    ]:
        stored = type(row).objects.filter(pk=row.pk).values()
        before, shown = stored.get(), dashboard.get(page).text
        assert submit(page, action).status_code == 200
        assert stored.get() == before
        assert not any(secret in shown for secret in ("sk-test-hidden", "hidden-credential", model_server.api_key))
    assert list(agent.projects.all()) == [project]

    submit(f"/agents/{agent.pk}/edit", f"/agents/{agent.pk}/save", credential_removed="on")
    assert fresh(agent).credential == ""


@pytest.mark.parametrize(
    "typed", ["qwen3:8b: {input: 0.5, output: 2}", '{"qwen3:8b": {"input": 0.5, "output": 2}}\r\n\r\n']
)
def test_prices_are_typed_as_yaml_or_json(submit, workers, model_server, typed):
    page = f"/settings/providers/{make_provider(model_server).pk}"

    assert submit(page, f"{page}/save", prices="free").json()["fields"] == {
        "prices": "Write `name: value` on each line."
    }
    assert "Line 1 is not valid YAML" in submit(page, f"{page}/save", prices="a: {b").json()["fields"]["prices"]
    submit(page, f"{page}/save", prices=typed)

    assert Provider.objects.get().prices == {"qwen3:8b": {"input": "0.5", "output": "2"}}


@pytest.mark.parametrize("typed", ["postgresql\r\nredis", "postgresql, redis", "- postgresql\n- redis"])
def test_services_are_typed_as_plain_names_or_as_a_list(submit, project, typed):
    submit(f"/projects/{project.pk}/edit", f"/projects/{project.pk}/save", services=typed)

    assert fresh(project).services == ["postgresql", "redis"]


def test_every_policy_has_a_form_that_stores_only_what_was_changed(dashboard, submit):
    for name in POLICIES.keys() - {"permissions"}:
        page = f"/settings/policies/{name}"
        sent = {field.removeprefix("initial-") for field in Filled(dashboard.get(page)).values}
        assert sent <= POLICIES[name].model_fields.keys()
        assert submit(page, f"{page}/save").json() == {"detail": "Nothing has changed."}, name

    page = "/settings/policies/execution_limits"
    assert "max_attempts" in submit(page, f"{page}/save", max_attempts="0").json()["fields"]
    submit(page, f"{page}/save", max_daily_usd="25", max_task_usd="1.5")
    assert ExecutionLimits.current().model_dump(exclude_unset=True) == {"max_daily_usd": 25, "max_task_usd": 1.5}
    submit(page, f"{page}/save", max_daily_usd="", max_task_usd="")
    assert ExecutionLimits.current().model_dump() == ExecutionLimits().model_dump()
    assert dashboard.post("/settings/policies/pause/save", {"stopped": "on"}).status_code == 404


def test_a_form_left_open_changes_only_what_was_typed_into_it(dashboard, api, project):
    agent, task = make_agent(project), make_task(project)
    mission = propose_mission(NewMission(project=project.pk, title="Tidy", steps=["Sweep"]), by=OPERATOR)
    routine = api.post("/api/routines", name="Daily", cron="@daily", arguments={"project": project.pk, "title": "A"})
    other = {"project": project.pk, "title": "B"}
    for path, page, elsewhere, typed in [
        (f"routines/{routine['id']}", "/{}", {"cron": "0 7 * * 2", "arguments": other}, {"name": "Weekly"}),
        (f"projects/{project.pk}", "/{}/edit", {"check_timeout_seconds": 77}, {"brief": "Small steps."}),
        (f"agents/{agent.pk}", "/{}/edit", {"projects": []}, {"role": "tester"}),
        (f"tasks/{task.pk}", "/{}/edit", {"priority": "urgent"}, {"description": "Soon."}),
        (f"missions/{mission.pk}", "/{}/edit", {"title": "Tidy up"}, {"description": "Soon."}),
        ("policies/execution_limits", "/settings/{}", {"max_attempts": 7}, {"max_daily_usd": "25"}),
    ]:
        shown = Filled(dashboard.get(page := page.format(path))).values
        api.patch(f"/api/{path}", **elsewhere)

        assert dashboard.post(f"{page.removesuffix('/edit')}/save", shown | typed).status_code == 200

        assert api.get(f"/api/{path}").items() >= (elsewhere | typed).items()


def test_a_new_agent_is_refused_with_the_field_at_fault(submit, workers):
    assert "command" in submit("/agents/new", "/agents/create", name="Ada", runtime="command").json()["fields"]
    assert submit("/agents/new", "/agents/create", name="Ada").status_code == 200
    assert "name" in submit("/agents/new", "/agents/create", name="ada").json()["fields"]


def test_an_agents_own_permission_wins_over_its_roles_until_it_is_cleared(dashboard, workers):
    agent = make_agent(role="Builder")
    grant = {"permission": "administer", "role": "builder", "level": "requestable"}
    dashboard.post("/settings/policies/permissions/grant", grant)
    for level, effective in (("denied", "denied"), ("", "requestable"), ("almighty", "requestable")):
        dashboard.post(f"/agents/{agent.pk}/permit", {"permission": "administer", "level": level})
        assert levels_of(fresh(agent))["administer"] == effective


def test_secrets_are_stored_and_removed_one_by_one(dashboard, project):
    path = f"/projects/{project.pk}/secret"
    dashboard.post(path, {"variable": "PEM", "value": "one\ntwo\n"})
    assert fresh(project).secrets == {"STRIPE_KEY": "sk-test-hidden", "PEM": "one\ntwo\n"}
    dashboard.post(path, {"variable": "STRIPE_KEY"})
    assert list(fresh(project).secrets) == ["PEM"]
    assert dashboard.post(path, {"variable": "no good", "value": "x"}).status_code == 400
    assert "Unchecked." in dashboard.get(f"/projects/{project.pk}").text


def test_a_token_is_shown_once_and_can_be_revoked(dashboard):
    shown = dashboard.post("/settings/tokens/create", {"name": "Script"}).text
    token = shown[shown.index("mct_") :].partition("<")[0]
    assert actor_for(token) == OPERATOR
    assert token not in dashboard.get("/settings/tokens").text
    dashboard.post(f"/settings/tokens/{ApiToken.objects.get().pk}/revoke")
    assert actor_for(token) is None


def test_a_team_file_is_previewed_before_it_is_imported(dashboard, workers):
    file = {"file": "agents:\n- name: Grace\n  role: reviewer\n"}
    assert "Grace" in dashboard.post("/team/preview", file).text
    assert not Agent.objects.exists()
    assert dashboard.post("/team/import", file).json()["detail"] == "Hired Grace."
    assert "role: reviewer" in dashboard.get("/team/download").text


def test_a_mission_is_added_with_its_steps_and_cancelled(dashboard, submit, project):
    submit("/missions/new", "/missions/create", title="Tidy", steps="1. Sweep\n\n- Mop", together="on")
    mission = Mission.objects.get()
    assert [(step.task.title, step.depends_on) for step in mission.steps.all()] == [("Sweep", []), ("Mop", [])]
    dashboard.post(f"/missions/{mission.pk}/cancel")
    assert set(Task.objects.values_list("status", flat=True)) == {"cancelled"}


def test_no_line_of_the_graph_runs_through_another_steps_dot():
    needs = {1: [], 2: [1], 3: [1], 4: [6], 5: [1, 2, 3, 4], 6: []}
    graph = draw_steps([Step(number=number, depends_on=earlier) for number, earlier in needs.items()])
    dots = {step.number: (x, y) for step, x, y in graph.nodes}
    for (x, top), (_, bottom) in ((dots[one], dots[number]) for number in needs for one in needs[number]):
        assert top < bottom
        assert not [dot for dot in dots.values() if dot[0] == x and top < dot[1] < bottom]


def test_a_routine_keeps_the_arguments_that_its_form_has_no_field_for(dashboard, submit, project):
    assert "title" in submit("/routines/new", "/routines/create", name="Weekly").json()["fields"]
    submit("/routines/new", "/routines/create", name="Weekly", title="Update", arguments='{"priority": "low"}')
    path = f"/routines/{Routine.objects.get().pk}"
    submit(path, f"{path}/save", cron="@daily")
    dashboard.post(f"{path}/switch", {"enabled": "false"})
    dashboard.post(f"{path}/run")
    assert (Task.objects.get().priority, Routine.objects.get().enabled) == ("low", False)


def test_an_edit_does_not_overwrite_a_note_that_changed_meanwhile(dashboard, submit, workers):
    submit("/vault/new", "/vault/create", text="Use tabs.")
    path = f"/vault/{Memory.objects.get().pk}"
    opened = Filled(dashboard.get(f"{path}/edit")).values
    submit(f"{path}/edit", f"{path}/save", text="Use spaces.")
    assert dashboard.post(f"{path}/save", opened | {"text": "Use both."}).status_code == 409
    assert "Use spaces." in dashboard.get("/vault?q=space").text


def test_costs_fall_on_the_operators_days_and_follow_a_run_that_is_still_going(dashboard, project):
    change_policy(Locale, {"time_zone": "Asia/Tokyo"}, by=OPERATOR)
    agent, task, midnight = make_agent(), make_task(project), datetime(2020, 1, 1, 15, tzinfo=UTC)
    for minutes, status in ((-1, "succeeded"), (1, "running")):
        run = add_run(task, agent, status=status, cost_usd=Decimal(2))
        Run.objects.filter(pk=run.pk).update(created_at=midnight + timedelta(minutes=minutes))

    with time_machine.travel(midnight + timedelta(hours=5)):
        assert "Wed 1 Jan: $2.00. Thu 2 Jan: $2.00." in dashboard.get("/costs").text
        Run.objects.filter(pk=run.pk).update(cost_usd=5)
        assert "Wed 1 Jan: $2.00. Thu 2 Jan: $5.00." in dashboard.get("/costs").text


@pytest.mark.parametrize("query", ["CHECKOUT 100%", "<b>", "#{pk}", "abc1234", "rounding"])
def test_search_finds_a_task_by_words_number_or_commit_and_keeps_text_as_text(dashboard, project, query):
    task = make_task(project, "Make <b> checkout 100% safe", description="Mind the rounding.")
    Task.objects.filter(pk=task.pk).update(merged_commit="abc1234" + "0" * 33)
    other = make_task(project, "Checkout takes 100 seconds")

    found = dashboard.get("/search", {"q": query.format(pk=task.pk)}).text

    assert (f'/tasks/{task.pk}"' in found, f'/tasks/{other.pk}"' in found, "<b>" in found) == (True, False, False)


def test_a_provider_that_does_not_answer_is_not_kept(dashboard, model_server, workers):
    given = model_server.provider("openai_compatible") | {"source": "openai_compatible", "budget": 4}
    assert "base_url" in dashboard.post("/welcome/connect", given | {"base_url": ""}).json()["fields"]
    assert dashboard.post("/welcome/connect", given | {"api_key": "wrong-key"}).status_code == 409
    assert not Provider.objects.exists()


def test_a_subscription_reaches_the_whole_starter_team(dashboard, project, tmp_path, monkeypatch):
    (tmp_path / "claude").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    ensure_ceo()
    assert "Daily budget" in dashboard.get("/start", follow=True).text
    dashboard.post("/welcome/connect", {"source": "claude_code", "credential": "dummy-token", "budget": 4})
    dashboard.post("/welcome/hire")

    assert [(agent.runtime, agent.credential) for agent in project.agents.all()] == [("claude_code", "dummy-token")] * 6
    assert dashboard.get("/start").url == "/"
