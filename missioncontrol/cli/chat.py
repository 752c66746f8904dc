"""`missioncontrol chat`"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection
from websockets.sync.client import connect as open_socket

from missioncontrol.cli.client import Client, Failed, Unreachable, connect
from missioncontrol.cli.output import Json, Row, report, say, shorten

CARD_COLOURS = {"created": "green", "pending": "yellow", "refused": "red"}


def chat(
    agent: Annotated[str | None, typer.Argument(help="Name or id. Not needed with --task.")] = None,
    message: Annotated[str | None, typer.Argument(help="Say only this, and exit; - reads standard input.")] = None,
    project: Annotated[str | None, typer.Option("--project", "-p", help="Default: the agent's only project.")] = None,
    task: Annotated[int | None, typer.Option(metavar="ID", help="Talk about this task, and guide it.")] = None,
    go_on: Annotated[bool, typer.Option("--continue", "-c", help="Go on with the agent's last briefing.")] = False,
    think: Annotated[bool, typer.Option("--think", help="Let the model reason first.")] = False,
    as_json: Json = False,
) -> None:
    """Talk to an agent. Ctrl-C stops a reply, and Ctrl-D leaves. Without a terminal, the input is one message."""
    api = connect()
    conversation = _open(api, agent, project, task, go_on)
    if message == "-" or (message is None and not sys.stdin.isatty()):
        message = sys.stdin.read()
    if message is not None:
        raise typer.Exit(0 if _exchange(api, conversation["id"], message, think, as_json) else 1)
    say(f"{conversation['title']} (conversation {conversation['id']}). Ctrl-D leaves.", dim=True, err=True)
    for line in _prompts():
        _exchange(api, conversation["id"], line, think, as_json)


def _open(api: Client, name: str | None, project: str | None, task: int | None, go_on: bool) -> Row:
    if task is not None:
        return api.post("conversations", task=task, agent=api.find_id("agents", name))
    if not name:
        raise Failed("Name an agent, or a task with --task.")
    agent, project_id = api.find("agents", name), api.find_id("projects", project)
    if go_on and (last := api.rows("conversations", limit=1, kind="briefing", agent=agent["id"], project=project_id)):
        return last[0]
    if project_id is None and len(agent["projects"]) == 1:
        project_id = agent["projects"][0]
    return api.post("conversations", agent=agent["id"], project=project_id)


def _prompts() -> Iterator[str]:
    import readline  # noqa: F401  Gives `input` line editing and a history.

    while True:
        try:
            line = input("> ")
        except (EOFError, KeyboardInterrupt):
            return say()
        if line.strip():
            yield line


@contextmanager
def _socket(api: Client, conversation_id: int) -> Iterator[ClientConnection]:
    url = f"ws{api.url.removeprefix('http')}/ws/conversations/{conversation_id}"
    headers = {"Authorization": f"Bearer {api.token}"}
    try:
        with open_socket(url, additional_headers=headers, proxy=None, max_size=None) as socket:
            yield socket
    except (WebSocketException, ConnectionError, TimeoutError) as error:
        raise Unreachable(f"The stream broke ({error}). The reply goes on in conversation {conversation_id}.") from None


def _exchange(api: Client, conversation_id: int, text: str, think: bool, as_json: bool) -> bool:
    """Say one thing and show the reply. Returns whether it came whole."""
    with _socket(api, conversation_id) as socket:
        posted = api.post(f"conversations/{conversation_id}/messages", text=text, think=think)["id"]
        reply = _Reply(posted, quiet=as_json)
        try:
            ending = reply.follow(api, socket)
        except KeyboardInterrupt:
            api.post(f"conversations/{conversation_id}/stop")
            ending = reply.follow(api, socket)
    if as_json:
        report({**ending, "conversation": conversation_id}, as_json, "")
    else:
        _show_ending(ending)
    return ending["status"] == "completed"


class _Reply:
    def __init__(self, message_id: int, *, quiet: bool) -> None:
        self._message_id = message_id
        self._quiet = quiet
        self._turn: int | None = None
        self._open_line = ""

    def follow(self, api: Client, socket: ClientConnection) -> Row:
        while True:
            event = json.loads(socket.recv())
            if event["type"] == "turn" and event["reply_to"] == self._message_id:
                self._turn = event["turn"]
            elif self._turn is None:
                if event["type"] == "changed" and self._was_cancelled(api):
                    return {"type": "done", "status": "stopped", "text": "", "actions": []}
            elif event.get("turn") == self._turn and event["type"] in ("done", "error"):
                self._write("", "")
                return event
            elif event.get("turn") == self._turn and not self._quiet:
                self._show(event)

    def _was_cancelled(self, api: Client) -> bool:
        deliveries = [row["delivery"] for row in api.get(f"messages/{self._message_id}/routing")["results"]]
        return all(delivery["status"] == "cancelled" for delivery in deliveries if delivery)

    def _show(self, event: Row) -> None:
        if event["type"] in ("token", "reasoning"):
            self._write(event["type"], event["text"])
        elif event["type"] == "tool_call":
            self._write("", "")
            say(f"{event['tool']} {shorten(event['text'], 100)}", dim=True, err=True)

    def _write(self, kind: str, text: str) -> None:
        """Only the reply goes to standard output. A change of kind ends the line."""
        if self._open_line not in ("", kind):
            say(err=self._open_line == "reasoning")
        self._open_line = kind
        if text:
            say(text, nl=False, **({"dim": True, "err": True} if kind == "reasoning" else {}))


def _show_ending(ending: Row) -> None:
    for card in ending["actions"]:
        label = f"{card['status'].capitalize()}: "
        say(label + card["detail"].removeprefix(label), fg=CARD_COLOURS[card["status"]], err=True)
    if ending["status"] != "completed":
        say(ending.get("detail", "Stopped."), fg="red", err=True)
