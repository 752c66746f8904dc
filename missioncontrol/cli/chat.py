"""`missioncontrol chat`"""

import io
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated

import typer
from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection
from websockets.sync.client import connect as open_socket

from missioncontrol.cli.client import Client, Failed, Unreachable, connect, pick_by_name
from missioncontrol.cli.output import Json, Row, report, say, shorten

PROMPT = "> "
PATIENCE_SECONDS = 0.5  # Until it asks why a turn has not begun.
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
    if task is not None and agent and message is None and not pick_by_name(api.rows("agents"), agent):
        agent, message = None, agent
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")  # One stray byte in a pasted log is no reason to refuse it.
    if message == "-" or (message is None and not sys.stdin.isatty()):
        message = sys.stdin.read()
    if message is not None and not message.strip():
        raise Failed("Say something: the message is empty.")
    conversation = _open(api, agent, project, task, go_on)
    exchange = partial(_exchange, api, conversation["id"], think=think, as_json=as_json)
    if message is not None:
        raise typer.Exit(0 if exchange(message) else 1)
    say(f"{conversation['title']} (conversation {conversation['id']}). Ctrl-D leaves.", dim=True, err=True)
    _talk(exchange)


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


def _talk(exchange: Callable[[str], bool]) -> None:
    """Only the end of the input ends it: a Ctrl-C that was meant for a reply can come just after it."""
    while True:
        try:
            if (line := _read_line()).strip():
                exchange(line)
        except Failed as failure:
            say(str(failure), fg="red", err=True)
        except KeyboardInterrupt:
            say(err=True)
        except EOFError:
            return say(err=True)


def _read_line() -> str:
    if not sys.stdout.isatty():
        say(PROMPT, nl=False, err=True)
        return input()
    import readline  # Gives `input` line editing and a history.

    readline.parse_and_bind("set enable-bracketed-paste on")  # Or each pasted line would be a message of its own.
    return input(PROMPT)


@contextmanager
def _socket(api: Client, conversation_id: int) -> Iterator[ClientConnection]:
    url = f"ws{api.url.removeprefix('http')}/ws/conversations/{conversation_id}"
    headers = {"Authorization": f"Bearer {api.token}"}
    try:
        with open_socket(url, additional_headers=headers, proxy=None, max_size=None) as socket:
            yield socket
    except (WebSocketException, ConnectionError, TimeoutError) as error:
        raise Unreachable(f"The stream broke ({error}). The reply goes on in conversation {conversation_id}.") from None


def _exchange(api: Client, conversation_id: int, text: str, *, think: bool, as_json: bool) -> bool:
    """Say one thing and show the reply. Returns whether it came whole."""
    with _socket(api, conversation_id) as socket:
        posted = api.post(f"conversations/{conversation_id}/messages", text=text, think=think)["id"]
        reply = _Reply(api, socket, posted, quiet=as_json)
        try:
            ending = reply.follow()
        except KeyboardInterrupt:
            api.post(f"conversations/{conversation_id}/stop")
            ending = reply.follow()
    if as_json:
        report({**ending, "conversation": conversation_id}, as_json, "")
    else:
        _show_ending(ending)
    return ending["status"] == "completed"


class _Reply:
    def __init__(self, api: Client, socket: ClientConnection, message_id: int, *, quiet: bool) -> None:
        self._api = api
        self._socket = socket
        self._message_id = message_id
        self._quiet = quiet
        self._turn: int | None = None
        self._why_waiting = ""
        self._open_line = ""

    def follow(self) -> Row:
        """Show it as it comes, and return its last event."""
        if not self._await_turn():
            return {"type": "done", "status": "stopped", "text": "", "actions": []}
        while True:
            if (event := json.loads(self._socket.recv())).get("turn") != self._turn:
                continue
            if event["type"] in ("done", "error"):
                self._write("", "")
                return event
            if not self._quiet:
                self._show(event)

    def _await_turn(self) -> bool:
        """Returns false if the message was withdrawn instead."""
        while self._turn is None:
            try:
                event = json.loads(self._socket.recv(PATIENCE_SECONDS))
            except TimeoutError:
                if not self._explain_wait():
                    return False
            else:
                if event["type"] == "turn" and event["reply_to"] == self._message_id:
                    self._turn = event["turn"]
        return True

    def _explain_wait(self) -> bool:
        """Returns whether a reply is still to come."""
        decisions = self._api.get(f"messages/{self._message_id}/routing")["results"]
        for delivery in filter(None, (decision["delivery"] for decision in decisions)):
            if delivery["why_waiting"] not in ("", self._why_waiting):
                self._why_waiting = delivery["why_waiting"]
                say(f"Waiting: {self._why_waiting}", dim=True, err=True)
            if delivery["status"] != "cancelled":
                return True
        return False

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
        if card["status"] == "pending":
            say(f"To allow it: missioncontrol request approve {card['admin_request']}", dim=True, err=True)
    if ending["status"] != "completed":
        say(ending.get("detail", "Stopped."), fg="red", err=True)
