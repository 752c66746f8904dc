"""What Mission Control adds before a reply's first token, and many streams at once, against the real processes."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from websockets.sync.client import connect

from tests.benchmarks import Figure, p50, p95
from tests.benchmarks.pipeline import add_project
from tests.fakes.model_server import FakeModelServer, say
from tests.system.instance import Instance

STREAMS = 50
WORDS = [f"w{number} " for number in range(200)]


def measure(folder):
    with Instance(folder / "instance") as instance, FakeModelServer() as model:
        instance.start()
        instance.post("/api/providers", **model.provider())
        instance.patch("/api/policies/execution_limits", max_daily_usd=1000, max_monthly_usd=1000)
        _, project = add_project(instance, folder, "talked-about")
        agent = instance.post("/api/agents", name="Talker", projects=[project])["id"]

        model.respond(lambda seen: say("Yes, at once."))
        for name, about in (("without a project", None), ("about a project", project)):
            waits = first_token_waits(instance, instance.post("/api/conversations", agent=agent, project=about)["id"])
            yield Figure(f"Chat message sent to first token, {name}, p50", p50(waits), "ms", 60)
            yield Figure(f"Chat message sent to first token, {name}, p95", p95(waits), "ms")

        model.respond(partial(speak_together, threading.Barrier(STREAMS)))
        chats = [instance.post("/api/conversations", agent=agent, project=project)["id"] for _ in range(STREAMS)]
        with ThreadPoolExecutor(STREAMS) as pool:
            streams = list(pool.map(lambda chat: listen_once(instance, chat), chats))
        whole = sum(text == done == "".join(WORDS).strip() for _, _, text, done in streams)
        at_once = max(sum(first <= moment <= last for first, last, *_ in streams) for moment, *_ in streams)
        yield Figure("Chat streams under way at once", at_once, "streams", STREAMS, True)
        yield Figure("Of these, with no token lost", whole, "streams", STREAMS, True)


def speak_together(everyone, seen):
    everyone.wait(120)
    return say("".join(WORDS), chunks=WORDS, delay=0.025)


def open_socket(instance, conversation):
    url = f"ws://127.0.0.1:{instance.port}/ws/conversations/{conversation}"
    headers = {"Authorization": instance.api.headers["Authorization"]}
    return connect(url, additional_headers=headers, proxy=None, open_timeout=120)


def exchange(socket):
    """When the first token and the end came, the tokens, and the final text."""
    socket.send(json.dumps({"text": "Are you there?"}))
    first, text = None, ""
    while (event := json.loads(socket.recv(300)))["type"] != "done":
        assert event["type"] != "error", event
        if event["type"] == "token":
            first, text = first or time.perf_counter(), text + event["text"]
    return first, time.perf_counter(), text, event["text"]


def first_token_waits(instance, conversation, messages=18):
    """The model answers at once, so all of the wait is counted as ours. The first few load the model's SDK."""
    waits = []
    with open_socket(instance, conversation) as socket:
        for _ in range(messages):
            time.sleep(0.15)
            sent = time.perf_counter()
            waits.append((exchange(socket)[0] - sent) * 1000)
    return waits[3:]


def listen_once(instance, conversation):
    with open_socket(instance, conversation) as socket:
        return exchange(socket)
