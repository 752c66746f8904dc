import re
from datetime import UTC, datetime

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver
from sesame.utils import get_query_string

from agents.access.login import operator_account
from agents.policies import Locale, change_policy
from missioncontrol.actor import OPERATOR
from notifications.models import Event


def list_page_paths(patterns, prefix="/"):
    for entry in patterns:
        if isinstance(entry, URLResolver):
            yield from list_page_paths(entry.url_patterns, prefix + str(entry.pattern))
        elif ".pages." in entry.callback.__module__ and entry.name != "login":
            yield re.sub(r"<[^>]+>", "1", prefix + str(entry.pattern))


def test_no_page_or_action_answers_without_the_login(db):
    stranger, paths = Client(headers={"Host": "localhost"}), list(list_page_paths(get_resolver().url_patterns))
    assert len(paths) > 30

    for path in paths:
        for response in (stranger.get(path), stranger.post(path)):
            assert response.status_code == 405 or response.headers.get("Location") == "/login", path


def test_an_action_needs_the_csrf_token(db):
    client = Client(enforce_csrf_checks=True, headers={"Host": "localhost"})
    client.force_login(operator_account())
    token = client.get("/").cookies["missioncontrol_csrf"].value

    assert client.post("/stop").status_code == 403
    assert client.post("/stop", headers={"X-CSRFToken": token}).status_code == 200


def test_a_link_signs_in_once_and_signing_out_ends_it(db):
    client, link = Client(headers={"Host": "localhost"}), f"/login{get_query_string(operator_account())}"

    assert "missioncontrol login" in client.get("/", follow=True).text
    assert client.get(link).url == client.get(link).url == "/start"
    client.post("/logout")
    assert client.get("/").url == "/login"
    assert "no longer works" in client.get(link).text


@pytest.mark.parametrize(
    ("path", "status", "text"),
    [
        ("/tasks/999", 404, "There is no task with that id."),
        (f"/runs/{10**30}", 404, "There is no run with that id."),
        ("/nowhere", 404, "There is no such page"),
        ("/tasks?status=sleepy", 400, "sleepy is not one of"),
        ("/tasks?q=%00", 400, "Null characters"),
        ("/activity?before=x", 400, "before: Enter a whole number."),
        (f"/activity?before={10**30}&task={10**30}", 200, "No such events"),
        (f"/tasks?project={10**30}&agent={10**30}", 200, "No task matches"),
        ("/recap?since=yesterday", 400, "since: Enter a valid date"),
        ("/recap?since=0001-01-01T00:00%2B14:00", 400, "since:"),
    ],
)
def test_a_wrong_address_is_explained(dashboard, path, status, text):
    response = dashboard.get(path)

    assert (response.status_code, text in response.text) == (status, True)


def test_times_are_in_the_operators_zone(dashboard):
    change_policy(Locale, {"time_zone": "Asia/Tokyo"}, by=OPERATOR)
    Event.objects.update(created_at=datetime(2020, 1, 1, 20, tzinfo=UTC))

    assert 'title="Thu 02 Jan 2020, 05:00:00 JST">2 Jan 2020<' in dashboard.get("/activity").text
