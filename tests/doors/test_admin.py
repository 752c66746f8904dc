from decimal import Decimal
from html.parser import HTMLParser

import pytest
from django.contrib import admin
from django.contrib.admin.utils import quote
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from agents.models import Agent, Budget, Charge, Policy, Project, Provider, Run
from agents.money.budgets import ExecutionLimits
from agents.policies import POLICIES
from missions.models import DryRun, Mission, Task
from notifications.models import Event
from tests.doors.rows import MARKUP, make_row, our_models
from tests.factories import fresh, make_agent, make_project, make_provider, make_task


def url_of(model, *parts):
    return "/".join(map(str, ["/admin", model._meta.app_label, model._meta.model_name, *parts, ""]))


class Page(HTMLParser):
    """What a browser would send back unchanged, and what the content security policy would refuse to run."""

    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200
        self.values, self.inline, self._open = {}, [], None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "style" or (tag == "script" and "src" not in given) or {"style", "onclick"} & given.keys():
            self.inline.append(self.get_starttag_text())
        if tag == "input" and given["type"] != "submit" and (given["type"] != "checkbox" or "checked" in given):
            self.values[given.get("name", "")] = given.get("value", "on" if "checked" in given else "")
        elif tag in ("select", "textarea"):
            self._open = (tag, given["name"])
        elif tag == "option" and "selected" in given:
            self.values.setdefault(self._open[1], []).append(given["value"])

    def handle_data(self, text):
        if self._open and self._open[0] == "textarea":
            self.values[self._open[1]] = text.removeprefix("\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._open = None


def submit(browser, url, **changes):
    return browser.post(url, Page(browser.get(url)).values | changes)


def act(browser, action, *rows, **fields):
    chosen = {"action": action, "index": 0, "_selected_action": [row.pk for row in rows]}
    response = browser.post(url_of(type(rows[0])), chosen | fields, follow=True)
    return [str(message) for message in response.context["messages"]]


def test_every_model_is_registered_and_searchable():
    assert [model for model in our_models() if not admin.site.is_registered(model)] == []
    assert [model for model in our_models() if not admin.site.get_model_admin(model).search_fields] == []


@pytest.mark.parametrize("model", [model for model in our_models() if model is not Policy], ids=lambda m: m.__name__)
def test_pages_load_as_text_under_the_policy_with_flat_queries(browser, model):
    row = make_row(model)
    with CaptureQueriesContext(connection) as few:
        browser.get(url_of(model))
    queries = len(few)
    for _ in range(2):
        make_row(model)
    with CaptureQueriesContext(connection) as more:
        listing = browser.get(url_of(model))
    assert len(more) <= queries

    for response in (
        listing,
        browser.get(url_of(model), {"q": "1"}),
        browser.get(url_of(model, quote(row.pk), "change")),
    ):
        assert Page(response).inline == []
        assert MARKUP not in response.text


def test_there_is_no_password_page(db):
    response = Client(headers={"Host": "localhost"}).get("/admin/missions/task/", follow=True)

    assert response.redirect_chain[-1][0] == "/login"
    assert 'type="password"' not in response.text


@pytest.mark.parametrize("model", [Event, Charge, Budget, Run])
def test_history_and_the_ledger_cannot_be_changed(browser, model):
    row = make_row(model)

    for url in (url_of(model, "add"), url_of(model, row.pk, "change"), url_of(model, row.pk, "delete")):
        assert browser.post(url, {"post": "yes"}).status_code == 403


def test_a_key_is_never_shown_and_survives_an_edit(browser, model_server):
    provider = make_provider(model_server)
    url = url_of(Provider, provider.pk, "change")

    assert model_server.api_key not in browser.get(url).text
    assert "typed-key" not in submit(browser, url, name="", api_key="typed-key").text
    assert submit(browser, url, name="renamed", prices="").status_code == 302
    assert (fresh(provider).name, fresh(provider).api_key) == ("renamed", model_server.api_key)
    assert "It serves claude-opus-5-6" in act(browser, "test", provider)[-1]


def test_a_project_is_registered_as_through_any_door(browser, repository):
    refused = submit(browser, url_of(Project, "add"), name="shop", repo="/nowhere")
    assert "neither an existing folder" in refused.context["adminform"].form.errors["repo"][0]
    assert not Project.objects.exists()

    submit(browser, url_of(Project, "add"), name="shop", repo=repository.path, secrets='{"KEY": "hush-hush"}')
    project = Project.objects.get()
    url = url_of(Project, project.pk, "change")
    assert "hush-hush" not in browser.get(url).text
    assert submit(browser, url, brief="Sell.").status_code == 302
    assert (fresh(project).brief, fresh(project).secrets) == ("Sell.", {"KEY": "hush-hush"})
    assert (project.branch, DryRun.objects.get().status) == ("main", "pending")


def test_an_agent_is_added_with_its_projects_and_kept_once_it_has_history(browser, repository):
    project = make_project(repository)
    submit(browser, url_of(Agent, "add"), name="Tony", projects=[project.pk])
    agent = project.agents.get()
    Run.objects.filter(pk=make_row(Run).pk).update(agent=agent)

    refused = browser.post(url_of(Agent, agent.pk, "delete"), {"post": "yes"}, follow=True)

    assert "Cannot remove the agent Tony: runs refer to it." in refused.text
    idle = make_agent()
    browser.post(url_of(Agent, idle.pk, "delete"), {"post": "yes"})
    assert not Agent.objects.filter(pk=idle.pk).exists()


def test_a_task_passes_the_factory_and_its_status_cannot_be_edited(browser, repository):
    project = make_project(repository)
    first = make_task(project, "Fix login")

    assert "This duplicates task" in submit(browser, url_of(Task, "add"), project=project.pk, title="Fix login").text
    submit(browser, url_of(Task, "add"), project=project.pk, title="Add search", depends_on=first.pk, max_usd="2")
    task = first.dependents.get()
    assert submit(browser, url_of(Task, task.pk, "change"), priority="high", status="done").status_code == 302

    assert (fresh(task).status, fresh(task).priority, fresh(task).budget.usd_limit) == ("queued", "high", 2)
    assert Event.objects.latest("pk").summary.endswith("was edited: priority.")


def test_an_action_goes_ahead_where_it_can_and_reports_each_refusal(browser, repository):
    project = make_project(repository)
    first, second = make_task(project), make_task(project)
    act(browser, "cancel", first, return_to=first.pk)

    said = act(browser, "cancel", first, second, note="Not needed.")

    assert said == [f"Task {first.pk} is already cancelled.", f"Cancel: done for {second}."]
    assert Event.objects.filter(task_id=second.pk).latest("pk").summary.endswith("Not needed.")


def test_every_policy_has_a_form_that_checks_and_applies_it(browser):
    browser.get(url_of(Policy))
    urls = {name: url_of(Policy, Policy.objects.get(name=name).pk, "change") for name in POLICIES}
    for url in urls.values():
        assert submit(browser, url).status_code == 302
    assert not Policy.objects.exclude(values={}).exists()

    refused = submit(browser, urls["execution_limits"], max_daily_usd="-1")
    assert "max_daily_usd" in refused.context["adminform"].form.errors
    submit(browser, urls["execution_limits"], max_daily_usd="42.5")
    assert ExecutionLimits.current().max_daily_usd == Budget.objects.get(key="day").usd_limit == Decimal("42.5")


def test_a_mission_is_reverted(browser, api, workers, repository):
    project = make_project(repository)
    make_agent(project, command="touch made")
    api.post("/api/missions", project=project.pk, title="Make it", steps=["Touch it"], approve=True)
    workers.drain()

    act(browser, "revert", Mission.objects.get(), note="Not wanted.")
    workers.drain()

    assert repository.log()[:2] == ["Revert “Touch it”", "Touch it"]


@pytest.mark.parametrize("verdict", ["approve", "reject"])
def test_a_verdict_from_a_tasks_page_is_for_the_commit_that_it_showed(browser, repository, verdict):
    task = make_task(make_project(repository, review="human"))
    Task.objects.update(status="in_review", work_commit="a" * 40, checked_commit="a" * 40)
    shown = Page(browser.get(url_of(Task, task.pk, "change"))).values["commit"]
    Task.objects.update(work_commit="b" * 40, checked_commit="b" * 40)

    (said,) = act(browser, verdict, task, commit=shown)

    assert "has changed since you saw it" in said
    assert (fresh(task).status, task.reviews.count()) == ("in_review", 0)
