import pytest

from agents.models import Agent
from agents.starter import ensure_ceo
from notifications.models import Event
from tests.factories import fresh, make_agent, make_project, make_provider, make_task


def take_in(api, text, **options):
    return api.post("/api/team/import", file=text, **options)


def test_a_team_round_trips_without_secrets_and_a_second_import_changes_nothing(api, repository, model_server):
    project = make_project(repository, secrets={"KEY": "hunter2-hunter2"})
    provider = make_provider(model_server)
    odd = make_agent(project, name="No", identity="Two\n  lines: é #1", provider=provider, max_daily_usd="1.50")
    boss = make_agent(name="007", role="null", worker_enabled=False, permissions={"administer": "requestable"})
    api.patch(f"/api/agents/{odd.pk}", reports_to=boss.pk)
    script = make_agent(command="KEY=hunter2-hunter2 work")
    make_agent(runtime="claude_code", credential="subscription-token")
    text, events = api.get("/api/team")["file"], Event.objects.count()
    assert not [secret for secret in ("hunter2", "subscription-token", provider.api_key) if secret in text]

    assert len(take_in(api, text)["unchanged"]) == 4
    assert (Event.objects.count(), fresh(script).command) == (events, "KEY=hunter2-hunter2 work")

    Agent.objects.all().delete()
    assert len(take_in(api, text)["created"]) == 4
    assert api.get("/api/team")["file"] == text
    assert Agent.objects.values_list("reports_to__name", "identity").get(name="No") == ("007", odd.identity)


def test_a_file_written_by_hand_changes_only_what_it_names(api, repository):
    project, joe = make_project(repository, name="Shop"), make_agent(name="Joe", role="tester", model="old")
    text = "\ufeffAgents:\r\n- Name: Joe\r\n  Type: LEAD\r\n  Worker-Enabled: No\r\n  projects: shop\r\n  model:\r\n"

    assert take_in(api, text, dry_run=True)["changed"] == ["Joe"]
    assert fresh(joe).worker_enabled
    take_in(api, text)

    joe = fresh(joe)
    assert (joe.type, joe.worker_enabled, joe.role, joe.model) == ("lead", False, "tester", "")
    assert list(joe.projects.all()) == [project]
    assert take_in(api, text)["unchanged"] == ["Joe"]


@pytest.mark.parametrize(
    "line",
    [
        "reports_to: Nobody",
        "reports_to: Joe",
        "projects: [Nowhere]",
        "provider: none such",
        "worker_enabled: perhaps",
        "max_daily_usd: -1",
        "max_daily_usd: NaN",
        "max_concurrent_runs: 1.5",
        "think_interval_minutes: 99999999999999",
        "runtime: magic",
        "permissions: {fly: allowed}",
        "identity: [a, b]",
        "credential: subscription-token",
        "colour: red",
    ],
)
def test_a_mistake_names_its_agent_and_field_and_nothing_is_imported(api, line):
    response = api.send("post", "/api/team/import", file=f"agents:\n- name: Fine\n- name: Joe\n  {line}\n")

    assert (response.status_code, list(response.json()["fields"])) == (400, [f"Joe.{line.split(':')[0]}"])
    assert not Agent.objects.exists() and not Event.objects.exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "one list"),
        ("agents:\n- name: a\n\t role: b", "Line 3"),
        ("agents:\n- role: b", "needs a name"),
        ("agents: [{name: Joe}, {name: JOE}]", "Two agents"),
        ("agents: [{name: A, reports_to: B}, {name: B, reports_to: A}]", "own manager"),
        ("agents: [{name: A, role: x, role: y}]", "twice"),
    ],
)
def test_a_malformed_file_is_explained(api, text, cause):
    assert cause in api.send("post", "/api/team/import", file=text).json()["detail"]


def test_a_manager_and_a_report_can_swap_places(api):
    take_in(api, "agents: [{name: A}, {name: B, reports_to: A}]")

    take_in(api, "agents: [{name: A, reports_to: B}, {name: B, reports_to: }]")

    assert dict(Agent.objects.values_list("name", "reports_to__name")) == {"A": "B", "B": None}


def test_missing_projects_can_be_skipped(api):
    outcome = take_in(api, "agents: [{name: A, projects: [Gone]}]", skip_missing_projects=True)

    assert (outcome["created"], outcome["skipped_projects"]) == (["A"], ["Gone"])


def test_the_starter_teams_builder_takes_the_first_task(api, workers, repository, model_server):
    make_provider(model_server)
    project = make_project(repository)
    ceo = ensure_ceo()
    assert (list(Agent.objects.all()), ensure_ceo()) == ([ceo], ceo)
    api.post("/api/team/starter", project=project.pk)
    Agent.objects.update(runtime="command", command="echo hi > hi", think_interval_minutes=None)
    task = make_task(project)

    workers.drain()

    assert fresh(task).author.name == "Big Tony"
    assert (ceo.name, ceo.type, ceo.role, ceo.worker_enabled) == ("Miles Carter", "lead", "CEO", False)
    assert project.agents.count() == 6


def test_hiring_again_keeps_the_operators_edits_and_fills_gaps(api, repository):
    api.post("/api/team/starter")
    assert Agent.objects.get(think_interval_minutes=24 * 60).name == "Chad"
    Agent.objects.filter(name="Miles Carter").update(name="Boss", identity="Mine")
    Agent.objects.filter(name="Chad").update(name="Charlie", think_interval_minutes=None)
    Agent.objects.filter(name="Wren").update(voice="Mine")
    Agent.objects.filter(name="Joe").delete()
    before = list(Agent.objects.order_by("pk").values())

    outcome = api.post("/api/team/starter", project=make_project(repository).pk)

    assert (outcome["created"], len(outcome["changed"])) == (["Joe"], 5)
    assert list(Agent.objects.exclude(name="Joe").order_by("pk").values()) == before
    assert (Agent.objects.get(name="Joe").reports_to.name, ensure_ceo().name) == ("Charlie", "Boss")
