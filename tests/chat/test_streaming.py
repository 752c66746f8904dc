import asyncio
import json
from contextlib import asynccontextmanager

from asgiref.sync import async_to_sync
from channels.testing import WebsocketCommunicator
from django.conf import settings
from django.test import Client
from redis import ConnectionError as RedisDown

from agents.access.login import operator_account
from agents.access.tokens import create_token
from chat.models import Message
from chat.streaming.feed import Feed
from missioncontrol.actor import OPERATOR
from missioncontrol.asgi import application
from tests.chat.talking import post, until_said
from tests.fakes.model_server import call, calls, fail_midway, hang, say


@asynccontextmanager
async def opened(conversation_id, query="", headers=None):
    """The socket, or None if it was turned away."""
    if headers is None:
        headers = {"authorization": f"Bearer {settings.HOME.operator_token()}"}
    encoded = [(name.encode(), value.encode()) for name, value in {"host": "localhost", **headers}.items()]
    socket = WebsocketCommunicator(application, f"/ws/conversations/{conversation_id}{query}", encoded)
    accepted, _ = await socket.connect(30)
    yield socket if accepted else None
    await socket.disconnect(timeout=30)


async def receive_until(socket, *types):
    events = []
    while not events or events[-1]["type"] not in types:
        events.append(await socket.receive_json_from(60))
    return events


def tokens(events):
    return "".join(event["text"] for event in events if event["type"] == "token")


@async_to_sync
async def exchange(conversation, text="Hello"):
    async with opened(conversation.pk) as socket:
        await socket.send_json_to({"text": text})
        return await receive_until(socket, "done", "error")


def test_the_tokens_add_up_to_the_stored_reply_and_show_no_block(workers, briefing, model_server):
    text = 'Sure. [ACTION:TASK title="Fix a[0]"] That is all [ACT'
    model_server.script(calls(call("glob", pattern="*"), text="Looking."), say(text, chunks=8, delay=0.06))
    workers.start()

    events = exchange(briefing)

    done = events[-1]
    assert tokens(events) == done["text"] == Message.objects.get(pk=done["message"]).text
    assert (done["text"], done["actions"][0]["status"]) == ("Looking.\n\nSure. That is all [ACT", "created")
    assert {"tool_call", "tool_result"} <= {event["type"] for event in events}
    for seq in range(events[-1]["seq"] - 20, events[-1]["seq"]):
        resumed = Feed(briefing.pk, max(seq, 0)).read()
        assert tokens(event for event in events if event.get("seq", 0) <= seq) + tokens(resumed) == done["text"]
        assert resumed[-1] == done
    assert Feed(briefing.pk, done["seq"]).read() == Feed(briefing.pk, None).read() == []


def test_a_client_that_reconnects_midway_ends_with_the_stored_text(workers, briefing, model_server):
    chunks = [f" w{number}" for number in range(5000)]
    model_server.script(say("".join(chunks), chunks=chunks))
    workers.start()

    @async_to_sync
    async def read_in_two_parts():
        async with opened(briefing.pk) as socket:
            await socket.send_json_to({"text": "Count"})
            first = await receive_until(socket, "token")
        await asyncio.sleep(0.2)
        async with opened(briefing.pk, f"?after={first[-1]['seq']}") as socket:
            return first + await receive_until(socket, "done", "error")

    events = read_in_two_parts()
    assert tokens(events) == events[-1]["text"] == "".join(chunks).strip()


def test_a_second_tab_catches_up_and_can_stop_the_reply(workers, briefing, model_server):
    model_server.script(hang("So far."))
    post(briefing)
    until_said(workers, "So far.")

    @async_to_sync
    async def join_and_stop():
        async with opened(briefing.pk) as socket:
            events = await receive_until(socket, "token")
            await socket.send_json_to({"stop": True})
            return events + await receive_until(socket, "done", "error")

    events = join_and_stop()
    assert (tokens(events), events[-1]["type"], events[-1]["status"]) == ("So far.", "done", "stopped")


def test_nothing_is_lost_without_redis(workers, briefing, model_server, monkeypatch):
    async def refuse(*_):
        raise RedisDown

    monkeypatch.setattr("channels_redis.pubsub.RedisSingleShardConnection.subscribe", refuse)
    monkeypatch.setattr("chat.streaming.consumer.POLL_SECONDS", 0.05)
    model_server.script(say("Every word.", delay=0.05))
    workers.start()

    events = exchange(briefing)

    assert tokens(events) == events[-1]["text"] == "Every word."


def test_a_failure_is_an_error_with_the_partial_text(workers, briefing, model_server, monkeypatch):
    monkeypatch.setattr("agents.runtimes.metering.RETRY_SECONDS", ())
    model_server.script(fail_midway("server_error", "It broke.", "Half"))
    workers.start()

    *_, error = events = exchange(briefing)

    assert (error["type"], error["text"], tokens(events)) == ("error", "Half", "Half")
    assert "It broke." in error["detail"]
    assert error["case"]


@async_to_sync
async def admits(conversation_id, query="", headers=None):
    async with opened(conversation_id, query, headers) as socket:
        return socket is not None


def test_only_the_operator_is_admitted(briefing, rita):
    browser = Client()
    browser.force_login(operator_account())
    cookie = {"cookie": browser.cookies.output(attrs=[], header="").strip()}
    agents_token = create_token(agent=rita, by=OPERATOR)[1]

    assert admits(briefing.pk, headers=cookie)
    for headers in ({}, {"authorization": "Bearer wrong"}, {"authorization": f"Bearer {agents_token}"}):
        assert not admits(briefing.pk, headers=headers)
    assert not admits(briefing.pk, headers=cookie | {"origin": "http://localhost:1"})
    assert not admits(briefing.pk + 1)
    assert not admits(briefing.pk, "?after=soon")


def test_a_bad_frame_is_explained_and_the_socket_stays_open(briefing):
    frames = ["nonsense", "[]", json.dumps({"text": ""}), json.dumps({"text": "\ud800"}), json.dumps({"text": "Fine"})]

    @async_to_sync
    async def answers():
        async with opened(briefing.pk) as socket:
            for frame in frames:
                await socket.send_to(frame)
            return await receive_until(socket, "posted")

    assert [event["type"] for event in answers() if event["type"] != "changed"] == ["error"] * 4 + ["posted"]
