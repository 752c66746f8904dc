"""Edits of providers, agents and projects that overlap with other changes."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agents.models import Agent, Budget, Project, Provider
from agents.money.budgets import key_of
from agents.team import add_providers_from_environment, remove, save_agent, save_provider
from missioncontrol.actor import OPERATOR
from missioncontrol.errors import Invalid
from missions import projects
from missions.projects import save_project
from tests.agents.racing import at_once
from tests.factories import fresh, make_agent, make_project, make_provider


def edits(save, row, **fields):
    """For each field, a change of it alone in a copy that is read now."""
    copies = {name: fresh(row) for name in fields}
    for name, copy in copies.items():
        setattr(copy, name, fields[name])
    return [lambda copy=copy: save(copy, by=OPERATOR) for copy in copies.values()]


def test_edits_of_different_fields_at_once_all_stand(db, model_server, repository):
    provider, project, agent = make_provider(model_server), make_project(repository), make_agent()

    at_once(
        *edits(save_provider, provider, name="Renamed", api_key="another-dummy-key"),
        *edits(save_project, project, brief="Be brief.", max_daily_usd=3),
        *edits(save_agent, agent, role="Tester", provider=provider, max_daily_usd=2),
    )

    provider, project, agent = fresh(provider), fresh(project), fresh(agent)
    assert (provider.name, provider.api_key) == ("Renamed", "another-dummy-key")
    assert (project.brief, project.max_daily_usd) == ("Be brief.", 3)
    assert (agent.role, agent.provider, agent.max_daily_usd) == ("Tester", provider, 2)
    assert [Budget.objects.get(key=key_of(owner)).usd_limit for owner in (project, agent)] == [3, 2]


def test_secrets_that_are_set_and_removed_at_once_all_stand(db, repository):
    project = make_project(repository, secrets={"OLD": "old", "KEPT": "kept"})
    first, second, third = fresh(project), fresh(project), fresh(project)
    first.secrets["FIRST"] = "one"
    second.secrets["SECOND"] = "two"
    del third.secrets["OLD"]

    for copy in (first, third, second):
        save_project(copy, by=OPERATOR)

    assert fresh(project).secrets == {"KEPT": "kept", "FIRST": "one", "SECOND": "two"}


def test_an_edit_ends_only_a_pause_that_began_before_it(db, model_server):
    provider, agent = make_provider(model_server), make_agent(command="true")
    Provider.objects.update(paused_until=timezone.now() + timedelta(days=7))
    Agent.objects.update(paused_reason="It is broken.")

    save_provider(provider, by=OPERATOR)
    save_agent(agent, by=OPERATOR)
    assert (fresh(provider).rate_limited, fresh(agent).paused_reason) == (True, "It is broken.")

    save_provider(fresh(provider), by=OPERATOR)
    save_agent(fresh(agent), by=OPERATOR)
    assert (fresh(provider).rate_limited, fresh(agent).paused_reason) == (False, "")


def test_a_removed_agent_leaves_no_budget_and_a_late_edit_does_not_bring_it_back(db):
    agent = make_agent(max_daily_usd=1)
    remove(fresh(agent), by=OPERATOR)

    with pytest.raises(Agent.DoesNotExist):
        save_agent(agent, by=OPERATOR)

    assert not Agent.objects.exists()
    assert not Budget.objects.filter(key=key_of(agent)).exists()


def test_workers_that_start_together_set_up_one_provider(db, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-dummy-key")

    at_once(*[add_providers_from_environment] * 4)

    assert Provider.objects.get().name == "anthropic"


@pytest.mark.parametrize("fields", [None, ["brief"]])
def test_a_value_that_was_only_refreshed_is_no_edit(db, repository, fields):
    project = make_project(repository, brief="First")
    Project.objects.update(brief="Second")
    project.refresh_from_db(fields=fields)
    Project.objects.update(brief="Third")

    assert save_project(project, by=OPERATOR).brief == "Third"


def test_two_edits_that_do_not_go_together_are_not_both_stored(db, repository, monkeypatch):
    project, inspect = make_project(repository), projects.inspect_source
    repository.git("branch", "other")

    def inspect_meanwhile(*arguments):
        Project.objects.update(integration_branch="other")
        return inspect(*arguments)

    monkeypatch.setattr(projects, "inspect_source", inspect_meanwhile)
    project.branch = "other"
    with pytest.raises(Invalid, match="a branch other than"):
        save_project(project, by=OPERATOR)

    assert fresh(project).branch == "main"


def test_line_ends_from_a_browser_are_stored_plain(db):
    agent = fresh(make_agent(command="echo a > a.py\r\necho b", identity="One\r\nTwo"))

    assert (agent.command, agent.identity) == ("echo a > a.py\necho b", "One\nTwo")
