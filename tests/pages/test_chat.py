import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.models import Memory
from chat.conversations import open_briefing, open_channel
from chat.models import Conversation, Message
from missioncontrol.actor import OPERATOR
from missions.models import Task
from tests.chat.scene import add_history, hire_team, set_chat_scene
from tests.chat.talking import post
from tests.factories import fresh
from tests.fakes.model_server import say

PAGES = {
    "/chat": (5, "Rita: We move to PostgreSQL."),
    "/conversations/new": (9, "storefront"),
    "/conversations/new?kind=roundtable": (9, "Grace Hopper"),
    "/conversations/{briefing}": (16, "Exports must work for 100,000 invoices."),
    "/conversations/{channel}": (18, "Grace Hopper asks to propose mission"),
    "/conversations/{channel}?thread={thread}": (19, "I will start with the"),
    "/conversations/{roundtable}": (16, "Summary"),
    "/conversations/{task_chat}": (15, "Pass on to the task"),
    "/messages/{handoff}": (13, "Not delivered, because it is not addressed."),
    "/messages/{reply}/steps": (5, "The export is the place to start."),
    "/recovery-cases/{case}": (9, "Try again"),
    "/inbox?kind=cases": (5, "Release"),
}


@pytest.fixture
def scene(workers, repository, model_server):
    return set_chat_scene(workers, repository, model_server)


@pytest.fixture
def team(workers, repository, model_server):
    return hire_team(repository, model_server)


def count_queries(dashboard, scene):
    counts = {}
    for path, (_, text) in PAGES.items():
        with CaptureQueriesContext(connection) as queries:
            response = dashboard.get(path.format(**{name: row.pk for name, row in vars(scene).items()}))
        assert text in response.text, path
        assert "[ACTION:MISSION" not in response.text, path
        counts[path] = len(queries)
    return counts


def test_each_page_shows_its_subject_in_a_number_of_queries_that_does_not_grow(dashboard, scene, workers, model_server):
    pinned = {path: queries for path, (queries, _) in PAGES.items()}
    assert count_queries(dashboard, scene) == pinned

    model_server.respond(lambda seen: say('Noted. [ACTION:TASK title="Stream the invoice export"]'))
    for conversation in (scene.briefing, scene.channel, scene.task_chat):
        post(conversation)
        add_history(conversation, 10)
    workers.drain()

    grown = count_queries(dashboard, scene)
    assert grown == pinned | {"/conversations/{task_chat}": 16}  # It was empty.


def test_earlier_messages_arrive_in_pieces_with_every_message_once(dashboard, team):
    briefing = open_briefing(team.rita, by=OPERATOR)
    post(briefing)
    add_history(briefing, 100)
    pieces, path = [], f"/conversations/{briefing.pk}"

    while path:
        pieces.insert(0, dashboard.get(path).text)
        path = next(map(html.unescape, re.findall('class="more" hx-get="([^"]+)"', pieces[0])), None)

    assert len(pieces) == 4
    assert re.findall(r"Remark (\d+)", "".join(pieces)) == [str(number) for number in range(100)]


def test_the_list_pages_by_latest_activity(dashboard, team):
    channels = [open_channel([], title=f"Room {number}.", by=OPERATOR) for number in range(45)]
    post(channels[0])

    first = dashboard.get("/chat").text
    second = dashboard.get("/chat" + html.unescape(re.search('href="([^"]+)" rel="next"', first)[1])).text

    assert list(map(int, re.findall(r"Room (\d+)\.", first + second))) == [0, *range(44, 0, -1)]


def test_each_kind_of_conversation_opens_from_its_form(dashboard, team):
    both = [team.linus.pk, team.rita.pk]
    for fields in (
        {"kind": "briefing", "agent": team.rita.pk, "text": "What is left?\r\nBe brief."},
        {"kind": "channel", "title": "Release", "members": both, "project": team.project.pk},
        {"kind": "roundtable", "topic": "Tabs?", "members": both, "rounds": 3, "chair": team.grace.pk},
    ):
        opened = dashboard.post("/conversations/create", fields).json()["go"]
        assert opened == f"/conversations/{Conversation.objects.get(kind=fields['kind']).pk}"

    briefing, channel, table = Conversation.objects.order_by("pk")
    assert (briefing.title, briefing.messages.get().text) == ("What is left?", "What is left?\nBe brief.")
    assert (channel.project, channel.memberships.count()) == (team.project, 2)
    assert (table.roundtable.chair, table.roundtable.rounds) == (team.grace, 3)
    alone = {"kind": "roundtable", "topic": "Tabs?", "members": both[:1], "rounds": 1}
    assert list(dashboard.post("/conversations/create", alone).json()["fields"]) == ["members"]


def test_an_agents_page_leads_to_a_briefing_with_it(dashboard, team):
    path = re.search(r'href="(/conversations/new[^"]+)"', dashboard.get(f"/agents/{team.linus.pk}").text)[1]

    assert f'value="{team.linus.pk}" selected>Linus' in dashboard.get(path).text


def test_a_message_sent_twice_is_posted_once_and_a_bad_one_names_its_field(dashboard, team):
    path = f"/conversations/{open_channel([team.rita], by=OPERATOR).pk}/send"

    for _ in range(2):
        assert dashboard.post(path, {"text": "Hi", "intent": "request", "key": "k", "think": "on"}).status_code == 204

    assert [(message.think, message.expects_reply) for message in Message.objects.all()] == [(True, False)]
    for field, value in {"text": " ", "targets": "x", "thread": 99, "artifacts": 99, "intent": "shout"}.items():
        (named,) = dashboard.post(path, {"text": "Hi", field: value}).json()["fields"]
        assert named.startswith(field)


def test_a_message_is_rerouted_retried_and_made_a_task_and_a_decision(dashboard, scene, workers, model_server):
    path, linus = f"/messages/{scene.handoff.pk}", scene.linus.pk

    for deliver in ("true", "false"):
        dashboard.post(f"{path}/override", {"agent": linus, "deliver": deliver})
    assert "Withdrawn by" in dashboard.get(path).text
    assert scene.handoff.deliveries.get(session__agent=linus).status == "cancelled"

    model_server.script(say("The notes are done."))
    dashboard.post(f"/deliveries/{scene.case.run.turn.delivery_id}/retry")
    workers.drain()
    assert fresh(scene.case).status == "resolved"
    assert "Try again" not in dashboard.get(f"/conversations/{scene.channel.pk}").text

    dashboard.post(f"{path}/task", {"title": "Write the notes", "project": scene.project.pk, "priority": "high"})
    dashboard.post(f"{path}/accept", {"title": "Rita owns the notes"})
    task = Task.objects.get(source_messages=scene.handoff)
    assert task.description == "Take over the notes."
    assert f'href="{path}"' in dashboard.get(f"/tasks/{task.pk}").text
    assert Memory.objects.filter(title="Rita owns the notes").exists()
