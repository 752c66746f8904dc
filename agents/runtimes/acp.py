"""Any agent that speaks the Agent Client Protocol on its standard input and output."""

import itertools
import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from agents.access.tokens import token_of
from agents.llm import Usage
from agents.llm.types import Json
from agents.runs.lifecycle import Ending
from agents.runs.transcript import Kind
from agents.runtimes.acp_permissions import find_objection
from agents.runtimes.complaints import Failed
from agents.runtimes.environment import mcp_url
from agents.runtimes.opencode import opencode_variables
from agents.runtimes.program import SERVER, Program, text_in
from missioncontrol.database import release_connection

PROTOCOL_VERSION = 1
AUTHENTICATION_REQUIRED, NO_SUCH_METHOD = -32000, -32601
COUNTS = ("inputTokens", "cachedReadTokens", "cachedWriteTokens", "outputTokens")
# For an agent that reaches our tools only through `missioncontrol mcp`.
OUR_INSTALLATION = (Path(sys.prefix), Path(sys.base_prefix), settings.PACKAGE)


class AcpAgent(Program):
    name = "The ACP agent"

    _prompted = False

    def take_turn(self) -> None:
        self._ids = itertools.count(1)
        self._announced: dict[str, Json] = {}
        opencode = "opencode" in self.run.agent.command
        env = opencode_variables(self.run, trusts_repository=self.trusts_repository) if opencode else {}
        # An unknown program keeps its state anywhere in its home. What set-up left in the slot's stays readable.
        readable = [*self.sandbox.readable, self.sandbox.home, *OUR_INSTALLATION]
        with self.start([], env, home=self.folder.home, readable=readable) as link:
            hello = self._ask("initialize", protocolVersion=PROTOCOL_VERSION, clientCapabilities={})
            if hello["protocolVersion"] != PROTOCOL_VERSION:
                raise Failed(f"{self.name} does not speak version {PROTOCOL_VERSION} of ACP.", Ending.CONFIGURATION)
            session_id = self._open_session(hello.get("agentCapabilities") or {})
            self.note_session(session_id)
            prompt, self._prompted = [{"type": "text", "text": self.compose_prompt()}], True
            result = self._ask("session/prompt", sessionId=session_id, prompt=prompt)
            link.let_exit()
            if used := result.get("usage"):
                self.note_usage(Usage(*(used.get(name) or 0 for name in COUNTS)))
            if result["stopReason"] != "end_turn":
                raise Failed(f"{self.name} stopped early ({result['stopReason']}).", Ending.ERROR)

    def _open_session(self, capabilities: Json) -> str:
        http = bool((capabilities.get("mcpCapabilities") or {}).get("http"))
        described = {**self.repository_servers(), SERVER: self._our_server(http)}
        servers = [_server(name, each) for name, each in described.items() if http or "url" not in each]
        place = {"cwd": str(self.sandbox.worktree.resolve()), "mcpServers": servers}
        # An agent may tie a session to the folder in which it began.
        if self.resumed and capabilities.get("loadSession") and self.resumed.worktree == str(self.sandbox.worktree):
            with suppress(Failed):
                self._ask("session/load", sessionId=self.resumed.id, **place)
                return self.resumed.id
        self.resumed = None
        return self._ask("session/new", **place)["sessionId"]

    def _our_server(self, http: bool) -> Json:
        token = token_of(self.run)
        if http:
            return {"url": mcp_url(), "headers": {"Authorization": f"Bearer {token}"}}
        env = {"MISSIONCONTROL_URL": settings.HOME.url(), "MISSIONCONTROL_TOKEN": token}
        return {"command": sys.executable, "args": ["-I", "-m", "missioncontrol", "mcp"], "env": env}

    def _ask(self, method: str, **params: object) -> Json:
        """Send a request, and serve the agent until it answers."""
        request_id = next(self._ids)
        self._send(id=request_id, method=method, params=params)
        for message in self._link:
            if "method" in message:
                self._serve(message)
            elif message.get("id") == request_id:
                if error := message.get("error"):
                    ending = Ending.CONFIGURATION if error.get("code") == AUTHENTICATION_REQUIRED else None
                    raise Failed(f"{self.name} failed: {error['message']} {error.get('data') or ''}".strip(), ending)
                return message.get("result") or {}
        raise self.left_early()

    def _send(self, **message: object) -> None:
        self._link.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")

    def _serve(self, message: Json) -> None:
        if message["method"] == "session/request_permission":
            self._send(id=message["id"], result={"outcome": self._decide(message["params"])})
        elif "id" in message:
            self._send(id=message["id"], error={"code": NO_SUCH_METHOD, "message": "Method not found"})
        elif message["method"] == "session/update" and self._prompted:  # Before that, it replays its history.
            self._read(message["params"]["update"])

    def _decide(self, request: Json) -> Json:
        call = self._announced.get(request["toolCall"]["toolCallId"], {}) | _without_nulls(request["toolCall"])
        if objection := find_objection(call, self.run, self.sandbox, self.folder.home):
            what = call.get("title") or call.get("kind") or "a tool"
            self.context.transcript.add(Kind.NOTE, f"Refused {what}, because {objection}.")
        release_connection()
        wanted = "reject" if objection else "allow"
        options = {option["kind"]: option["optionId"] for option in request["options"]}
        chosen = options.get(f"{wanted}_once") or options.get(f"{wanted}_always")
        return {"outcome": "selected", "optionId": chosen} if chosen else {"outcome": "cancelled"}

    def _read(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": text}}:
                self.note_text(text)
            case {"sessionUpdate": "agent_thought_chunk", "content": {"text": text}}:
                self.note_reasoning(text)
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": call_id}:
                call = self._announced.setdefault(call_id, {"tool": update.get("title") or "tool"})
                call |= _without_nulls(update)
                status = call.get("status", "pending")
                if status != "pending":  # Until then, its arguments may still be arriving.
                    self.note_call(call_id, call["tool"].removeprefix(f"{SERVER}_"), call.get("rawInput", call_id))
                if status in ("completed", "failed"):
                    blocks = [block.get("content", block) for block in self._announced.pop(call_id).get("content", ())]
                    self.note_result(call_id, text_in(blocks), failed=status == "failed")


def _without_nulls(update: Json) -> Json:
    """In an update of a tool call, null means unchanged."""
    return {name: value for name, value in update.items() if value is not None}


def _server(name: str, described: Json) -> Json:
    if "url" in described:
        return {"type": "http", "name": name, "url": described["url"], "headers": _pairs(described.get("headers", {}))}
    arguments, env = described.get("args", []), _pairs(described.get("env", {}))
    return {"name": name, "command": described["command"], "args": arguments, "env": env}


def _pairs(values: Mapping[str, str]) -> list[Json]:
    return [{"name": name, "value": value} for name, value in values.items()]
