"""A Chat Completions server on loopback that answers from the script. It keeps no state: a request shows how far its
run has come."""

import json
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any
from uuid import uuid4

import yaml

MODEL = "replay"
SECONDS_PER_WORD = 0.04
SECONDS_PER_CALL = 0.8
BYTES_PER_TOKEN = 4

Json = dict[str, Any]


@cache
def read_script() -> Json:
    return yaml.safe_load(files(__package__).joinpath("script.yaml").read_text(encoding="utf-8"))


def choose_reply(request: Json) -> Json:
    messages = request["messages"]
    asked = max(place for place, message in enumerate(messages) if message["role"] == "user")
    tools = {tool["function"]["name"] for tool in request.get("tools", ())}
    scene = _choose_scene("\n".join(message["content"] or "" for message in messages), tools)
    return scene[min(sum(message["role"] == "assistant" for message in messages[asked:]), len(scene) - 1)]


def _choose_scene(prompt: str, tools: set[str]) -> list[Json]:
    script, task = read_script(), re.search(r"^# Task \d+: (.*)", prompt, re.MULTILINE)
    play = script["scenes"].get(task[1]) if task else None
    if "verdict" in tools and play:
        return [{"call": {"verdict": {"approved": True, "notes": play["verdict"]}}}]
    if "submit" in tools:
        came_back = "## Why it came back" in prompt
        return (came_back and play.get("rework")) or play["work"] if play else script["unknown_task"]
    return script["chat" if {"create_task", "send_message"} <= tools else "otherwise"]


def _stream(reply: Json, prompt_bytes: int) -> Iterator[Json]:
    for word in re.findall(r"\S+\s*", reply.get("say", "")):
        time.sleep(SECONDS_PER_WORD)
        yield {"choices": [{"delta": {"content": word}}]}
    for name, arguments in reply.get("call", {}).items():
        time.sleep(SECONDS_PER_CALL)
        call = {"index": 0, "id": uuid4().hex, "function": {"name": name, "arguments": json.dumps(arguments)}}
        yield {"choices": [{"delta": {"tool_calls": [call]}}]}
    sizes = {"prompt_tokens": prompt_bytes, "completion_tokens": len(json.dumps(reply))}
    yield {
        "choices": [{"delta": {}, "finish_reason": "tool_calls" if "call" in reply else "stop"}],
        "usage": {name: size // BYTES_PER_TOKEN for name, size in sizes.items()},
    }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self._begin("application/json")
        self.wfile.write(json.dumps({"data": [{"id": MODEL}]}).encode())

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply = choose_reply(json.loads(body))
        with suppress(ConnectionError):  # A stopped run hangs up.
            self._begin("text/event-stream")
            for chunk in _stream(reply, len(body)):
                self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
            self.wfile.write(b"data: [DONE]\n\n")

    def _begin(self, content_type: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal is the operator's."""


@contextmanager
def serving_replay() -> Iterator[str]:
    """Gives the server's base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
