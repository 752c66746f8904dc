import uuid

import pytest
from django.test import Client

from agents.access.tokens import create_token, token_of
from agents.models import Run
from missioncontrol.actor import OPERATOR
from notifications.models import Event
from tests.doors.routes import METHODS, all_routes, api_endpoints, fill
from tests.doors.rows import make_row
from tests.factories import make_agent

PUBLIC = {"/health", "/login", "/api/"}  # The last is the answer for an endpoint that does not exist.
READABLE_BY_ANY_TOKEN = {"/api/schema", "/api/docs"}


def client_with(token):
    return Client(headers={"Host": "localhost"} | ({"Authorization": f"Bearer {token}"} if token else {}))


def admitted(client, *, skip=()):
    """The requests that were neither turned away nor sent to sign in."""
    for path in {path for path, _ in all_routes()} - PUBLIC - set(skip):
        for method in ("get", "post") if path.startswith("/admin/") else METHODS:
            response = getattr(client, method)(fill(path, 1), {}, content_type="application/json")
            to_login = response.status_code == 302 and response.url.startswith(("/login", "/admin/login/"))
            if response.status_code not in (401, 403, 405) and not to_login and path != "/admin/logout/":
                yield method, path, response.status_code


def test_without_a_token_only_login_and_health_answer(db):
    assert list(admitted(client_with(None))) == []


def test_a_runs_token_opens_nothing_once_the_run_has_ended(db):
    run = make_row(Run)
    Run.objects.filter(pk=run.pk).update(status="running", lease_id=uuid.uuid4())
    client = client_with(token_of(Run.objects.get(pk=run.pk)))
    assert client.get("/api/tasks").status_code == 200

    Run.objects.filter(pk=run.pk).update(status="succeeded")

    assert list(admitted(client, skip=[path for path, _ in all_routes() if path.startswith("/admin/")])) == []


def test_an_agent_reaches_only_the_actions_that_check_its_permissions(db):
    client = client_with(create_token("", make_agent(), by=OPERATOR)[1])
    meant = {
        (method, path)
        for path, view in all_routes()
        for method, action in getattr(view, "actions", {}).items()
        if action in getattr(view.cls, "for_agents", ())
    }
    latest = Event.objects.latest("pk").pk

    reached = {(method, path) for method, path, _ in admitted(client, skip=READABLE_BY_ANY_TOKEN)}

    assert ("get", "/api/tasks") in reached
    assert reached - meant == set()
    assert not [path for _, path in meant if path.startswith(("/api/providers", "/api/policies", "/api/tokens"))]
    assert not Event.objects.filter(pk__gt=latest).exclude(kind="admin_requested").values_list("summary")


def test_the_login_cookie_cannot_use_the_api(browser):
    for method, path, _ in api_endpoints():
        expected = 200 if path in READABLE_BY_ANY_TOKEN else 401
        assert getattr(browser, method)(fill(path, 1)).status_code == expected, path


@pytest.mark.parametrize(
    "header", ["Bearer", "Bearer wrong", "Basic b3A6b3A=", "Bearer mcr_1_é", "Bearer mcr_" + "9" * 30]
)
def test_a_bad_token_gets_401_with_the_cause(db, header):
    response = client_with(None).get("/api/tasks", headers={"Authorization": header})

    assert (response.status_code, sorted(response.json())) == (401, ["code", "detail"])
