import base64
import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema

from agents.models import Agent, Project
from missioncontrol.rest.reference import Reference
from missioncontrol.rest.resources import Resource
from missioncontrol.rest.schema import build_schema
from notifications.models import Event
from tests.doors.routes import api_endpoints, fill
from tests.doors.rows import make_row
from tests.factories import make_agent, make_project, make_provider, make_task

LISTS = {
    path: view
    for method, path, view in api_endpoints()
    if method == "get" and path.count("/") == 2 and issubclass(view, Resource) and view.queryset is not None
}
ODD_VALUES = [None, True, -1, 1.5, 10**30, "", "x" * 5000, "1e-99999", "NaN", [], [[]], [10**30], {"self": {"a": 1}}]
ODD_QUERIES = ["x", "-1", "1.5", "1e40", "9" * 18, "9" * 40, "\0", "²"]


def test_the_schema_is_valid_and_made_without_warnings(api):
    build_schema.cache_clear()
    GENERATOR_STATS.reset()

    schema = api.get("/api/schema")

    validate_schema(schema)
    assert [*GENERATOR_STATS._warn_cache, *GENERATOR_STATS._error_cache] == []
    assert schema["components"]["schemas"]["NewTaskRequest"]["properties"]["kind"]["enum"] == ["code", "research"]


def test_the_schema_promises_no_bare_array_since_no_endpoint_answers_with_one():
    for path, operations in build_schema()["paths"].items():
        answers = operations.get("get", {}).get("responses", {}).get("200", {}).get("content", {})
        assert all(answer["schema"].get("type") != "array" for answer in answers.values()), path


def test_the_docs_describe_each_endpoint_without_scripts_or_other_hosts(api):
    page = api.client.get("/api/docs").text

    assert all(path in page for path in build_schema()["paths"])
    assert "low | medium | high | urgent" in page
    assert "<script" not in page and 'href="http' not in page and "style=" not in page


def test_the_names_that_scripts_rely_on(api, repository):
    prices = {"small": {"input": 0.1 + 0.2, "output": "15"}}
    provider = api.send(
        "post", "/api/providers", name="local", kind="Ollama", base_url="http://127.0.0.1:1", prices=prices
    )
    project = api.post("/api/projects", name="shop", repo=str(repository.path), check_command="true", review="HUMAN")
    agent = api.post(
        "/api/agents",
        **{"name": "Tony", "role": "builder", "identity": "Careful.", "reports_to": None, "projects": [project["id"]]},
        **{"runtime": "Command", "command": "true", "provider": provider.json()["id"], "model": "small"},
        **{"worker_enabled": False, "think_interval_minutes": 30, "max_concurrent_runs": 2, "max_daily_usd": 0.1 + 0.2},
    )
    task = api.post("/api/tasks", project=project["id"], title="Fix", tags=["a"], priority="High", assignee=agent["id"])
    limits = api.patch("/api/policies/execution_limits", max_daily_usd=1e2, max_run_usd=0.1 + 0.2)

    assert provider.status_code == 201
    assert provider.json()["prices"] == {"small": {"input": "0.3", "output": "15"}}
    assert (project["branch"], project["review"]) == ("main", "human")
    assert (agent["runtime"], agent["max_daily_usd"], agent["projects"]) == ("command", "0.3", [project["id"]])
    assert (task["status"], task["priority"], task["cost_usd"], task["merged_commit"]) == ("queued", "high", "0", "")
    assert (float(limits["max_daily_usd"]), limits["max_run_usd"]) == (100, "0.3")
    assert api.get("/api/tasks", status="QUEUED", project=project["id"], q="fIX") == {"results": [task], "next": None}
    refused = api.send("post", f"/api/tasks/{task['id']}/approve")
    assert (refused.status_code, sorted(refused.json())) == (409, ["code", "detail", "gate"])


def test_pages_follow_each_other_newest_first_without_gaps(api):
    made = [make_row(Event).pk for _ in range(5)]

    page, seen = api.get("/api/events", limit=2), []
    make_row(Event)
    while seen.extend(row["id"] for row in page["results"]) or page["next"]:
        page = api.client.get(page["next"]).json()

    assert seen == made[::-1]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        *((f"limit={limit}", "limit") for limit in ("0", "-1", "many", "9" * 30)),
        *((f"cursor={cursor}", "cursor") for cursor in ("x", "é", base64.b64encode(b"p=abc").decode())),
        *(("status=asleep", "status"), ("status=done&status=failed", "status"), ("stauts=done", "stauts")),
        *(("project=1.5", "project"), ("project=shop", "project"), ("open=maybe", "open"), ("q=%00", "q")),
    ],
)
def test_a_bad_query_names_its_field(api, query, field):
    response = api.client.get(f"/api/tasks?{query}")

    assert (response.status_code, list(response.json()["fields"])) == (400, [field])


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("nmae", "Tony", "no such field"),
        ("self", 1, "no such field"),
        ("name", "a\0b", "Null characters"),
        ("permissions", {"a\0": 1}, "Null characters"),
        ("runtime", "magic", "one of builtin, command"),
        ("provider", 10**17, "There is no provider"),
        ("reports_to", 1.5, "whole number"),
        ("projects", [True], "whole number"),
        ("max_concurrent_runs", 2**40, "less than or equal"),
        ("max_daily_usd", -1, "greater than or equal"),
        ("max_daily_usd", "1e30", "digits"),
    ],
)
def test_a_bad_field_is_named_with_its_cause(api, field, value, cause):
    response = api.client.post("/api/agents", {"name": "Tony", field: value}, content_type="application/json")

    assert response.status_code == 400
    assert cause in response.json()["fields"][field]
    assert not Agent.objects.exists()


@pytest.mark.parametrize("body", [b"{", b"[]", b"\xff", b'{"title": NaN}', b'{"title": "\\ud800"}', b"[" * 100_000])
def test_a_body_that_is_no_json_object_gets_400(api, body):
    assert api.client.post("/api/tasks", body, content_type="application/json").status_code == 400


def test_true_is_not_an_id(api):
    assert "not true or false" in api.send("post", "/api/tasks", title="Fix", project=True).json()["fields"]["project"]


def test_no_value_in_any_field_of_the_core_is_a_server_error_and_a_refusal_changes_nothing(api, repository):
    project = make_project(repository)
    provider = api.post("/api/providers", name="local", kind="ollama", base_url="http://127.0.0.1:1")
    shapes = {
        (each.method, each.path): each.body for group in Reference(build_schema()).groups().values() for each in group
    }
    targets = [
        ("PATCH", "/api/providers/{id}", provider["id"], {}),
        ("PATCH", "/api/projects/{id}", project.pk, {}),
        ("PATCH", "/api/agents/{id}", make_agent().pk, {}),
        ("PATCH", "/api/tasks/{id}", make_task(project).pk, {}),
        ("POST", "/api/tasks", 0, {"project": project.pk, "title": "Fix", "force": True}),
    ]
    for method, path, row, valid in targets:
        assert shapes[method, path]
        for body in (valid | {field.name: value} for field in shapes[method, path] for value in ODD_VALUES):
            events = Event.objects.count()
            response = api.client.generic(method, path.format(id=row), json.dumps(body))
            assert response.status_code in (200, 201, 400, 409), (path, body)
            assert response.status_code < 300 or Event.objects.count() == events, (path, body)


@pytest.mark.parametrize("missing", [10**17, 10**30])
def test_a_row_that_does_not_exist_is_never_a_server_error(api, missing):
    for method, path, _ in api_endpoints():
        if "{}" in path:
            response = api.send(method, fill(path, missing))
            assert response.status_code in (400, 403, 404), (method, path, response.content)
            assert {"detail", "code"} <= response.json().keys()


def test_no_value_of_any_filter_is_a_server_error(api):
    for endpoint in (each for group in Reference(build_schema()).groups().values() for each in group):
        if endpoint.method == "GET" and "{" not in endpoint.path:
            for query in ({field.name: value} for field in endpoint.query for value in ODD_QUERIES):
                if query.keys().isdisjoint({"limit", "cursor"}):
                    assert api.client.get(endpoint.path, query).status_code < 500, (endpoint.path, query)


@pytest.mark.parametrize("path", LISTS)
def test_a_list_takes_as_many_queries_for_several_rows_as_for_one(api, path):
    counts = []
    for _ in range(3):
        make_row(LISTS[path].queryset.model)
        with CaptureQueriesContext(connection) as queries:
            api.get(path)
        counts.append(len(queries))

    assert counts[0] == counts[-1] <= 3


def test_secrets_are_never_returned_and_are_encrypted_at_rest(api, repository, model_server):
    secret = model_server.api_key
    answers = [
        api.post("/api/providers", **model_server.provider()),
        api.post("/api/projects", name="shop", repo=str(repository.path), secrets={"KEY": secret}),
        api.post("/api/agents", name="Tony", runtime="claude_code", credential=secret),
        api.send("post", "/api/providers", name="other", kind="openai", api_key=f"{secret} x").json(),
        *map(api.get, LISTS),
    ]
    token = api.post("/api/tokens")["token"]

    assert secret not in json.dumps(answers)
    assert Project.objects.get().secrets == {"KEY": secret}
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT count(*) FROM "{table}" AS row WHERE row::text ~ %s', [f"{secret}|{token}"])
            assert cursor.fetchone() == (0,), table


def test_a_provider_is_tried_for_free_and_a_failure_says_what_to_do(api, model_server):
    good, bad = make_provider(model_server), make_provider(model_server, name="bad", api_key="wrong-key-123")

    assert api.post(f"/api/providers/{good.pk}/test")["ok"]
    failure = api.post(f"/api/providers/{bad.pk}/test")
    assert not failure["ok"] and "Check the provider's API key" in failure["detail"]
    assert model_server.requests == []


def test_null_gives_a_new_row_its_default_but_does_not_reset_an_old_one(api):
    agent = api.post("/api/agents", name="Tony", runtime=None, projects=None, worker_enabled=None)

    assert (agent["runtime"], agent["projects"], agent["worker_enabled"]) == ("builtin", [], True)
    assert api.send("patch", f"/api/agents/{agent['id']}", worker_enabled=None).status_code == 400


def test_a_missing_row_is_named_in_words(api):
    assert api.send("get", "/api/recovery-cases/7").json()["detail"] == "There is no recovery case with that id."


def test_a_parameter_that_would_be_ignored_and_a_bare_word_for_a_list_are_refused(api, repository):
    task = make_task(project := make_project(repository))

    assert "limit" in api.client.get(f"/api/tasks/{task.pk}/checks?limit=1").json()["fields"]
    assert "unattached" in api.client.get("/api/memories?unattached=perhaps").json()["fields"]
    assert "Give a list" in api.send("patch", f"/api/projects/{project.pk}", copy_files=".env").json()["detail"]


def test_an_action_that_has_had_its_effect_is_not_refused_for_its_query(api, workers, repository):
    agent = make_agent(make_project(repository))

    assert api.send("post", f"/api/agents/{agent.pk}/think?limit=1").status_code < 300
