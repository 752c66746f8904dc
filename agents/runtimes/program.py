"""What Claude Code, Codex and ACP agents share: one turn of a program in the sandbox, reported as it happens."""

import json
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar

from agents.llm import Reply, ToolCall, ToolOutput, Usage, UserText
from agents.llm.types import Json
from agents.models import Run
from agents.money import gate
from agents.runs.lifecycle import Ending
from agents.runs.transcript import Kind
from agents.runtimes.assignment import Context, word_request
from agents.runtimes.complaints import CANNOT_EXECUTE, Failed
from agents.runtimes.environment import connected
from agents.runtimes.folders import Resumable, SessionFolder
from agents.runtimes.link import Link, Silent
from agents.runtimes.progress import Progress
from agents.sandbox import Sandbox
from missioncontrol import limits
from missioncontrol.database import release_connection
from missioncontrol.errors import Declined

SERVER = "missioncontrol"  # The name under which programs know our MCP server.
CONCLUDED_GRACE_SECONDS = 10
# A project's tests may need these as secrets, but a program that found one would spend it unmetered.
VENDOR_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "CODEX_API_KEY")


class Program(ABC):
    """`resumed` is the context to go on with, `text` the program's latest words, and `begun` that it has a context."""

    name: ClassVar[str]
    executable: ClassVar[str] = ""
    takes_system_prompt: ClassVar[bool] = False

    def __init__(
        self, context: Context, sandbox: Sandbox, folder: SessionFolder, turns: Sequence[UserText | Reply]
    ) -> None:
        self.context, self.run, self.folder = context, context.run, folder
        self.sandbox, self.turns = sandbox, turns
        self.resumed = folder.recall()
        self.text = ""
        self.begun = False
        # Never for a reviewer, whose worktree holds the settings that the author has just written.
        self.trusts_repository = bool(
            self.run.project and self.run.project.repository_settings and not sandbox.read_only
        )
        self._calls: dict[str, ToolCall] = {}
        self._progress = Progress()

    @abstractmethod
    def take_turn(self) -> None:
        """Let the program work until it stops. Raises Failed, Interrupted or CapReached."""

    @contextmanager
    def start(self, arguments: Sequence[str], env: Mapping[str, str], **changes: Any) -> Iterator[Link]:
        context, given = self.context, self.sandbox
        secrets = {} if given.read_only else {k: v for k, v in given.env.items() if k not in VENDOR_KEYS}
        # Authors can write the slot's home, and a shell would run what they left there.
        home = self.folder.home if given.read_only else given.home
        sandbox = connected(
            replace(given, env=secrets, home=home, writable=[*given.writable, self.folder.home]), context
        )
        sandbox = replace(sandbox, env={**sandbox.env, "DO_NOT_TRACK": "1", **env}, **changes)
        command = f"{self.run.agent.command.strip() or self.executable} {shlex.join(arguments)}"
        release_connection()
        with sandbox.spawn(["/bin/sh", "-c", command]) as process:
            self._link = Link(process, stop=context.hold.stop, patience=context.limits.max_idle_minutes * 60)
            try:
                yield self._link
            except Silent:
                raise Failed(f"{self.name} was silent for too long (max_idle_minutes).", Ending.ERROR) from None
            except (LookupError, TypeError, AttributeError) as error:
                raise Failed(f"{self.name} sent something that cannot be read ({error!r}).", Ending.ERROR) from error

    def compose_prompt(self) -> str:
        """A resumed context is told only what is new."""
        resumed, turns = self.resumed, self.turns
        if resumed and (answers := [index for index, turn in enumerate(turns) if isinstance(turn, Reply)]):
            # In a channel, others may have written while it was answering.
            asked = (turn for turn in turns[: answers[-1]] if isinstance(turn, UserText))
            turns = [*(turn for turn in asked if turn.text not in resumed.told), *turns[answers[-1] + 1 :]]
        knows_system = resumed.system == self.context.system if resumed else self.takes_system_prompt
        worktree = str(self.sandbox.worktree)
        prompt = word_request(
            "" if knows_system else self.context.system,
            turns,
            moved_to=worktree if resumed and resumed.worktree != worktree else "",
            tool=self.context.assignment.conclude_with,
        )
        self.context.store_packet([UserText(prompt)])
        release_connection()
        return prompt

    def repository_servers(self) -> dict[str, Json]:
        """The MCP servers in the repository's .mcp.json that the project names."""
        project, files = self.run.project, self.context.assignment.files
        if not (project and project.mcp_servers and files) or self.sandbox.read_only:
            return {}
        try:
            described = dict(json.loads(files.read(".mcp.json"))["mcpServers"])
        except (Declined, ValueError, LookupError, TypeError):
            described = {}
        usable = {k: v for k, v in described.items() if isinstance(v, dict) and ("url" in v or "command" in v)}
        if missing := [name for name in project.mcp_servers if name not in usable]:
            self.context.transcript.add(Kind.NOTE, f".mcp.json does not describe {', '.join(missing)}.")
        return {name: usable[name] for name in project.mcp_servers if name in usable and name != SERVER}

    def note_session(self, session_id: str) -> None:
        self.begun = True
        if self.resumed:
            self.context.transcript.add(Kind.NOTE, f"{self.name} goes on with its earlier context.")
        told = "\n".join(turn.text for turn in self.turns)
        self.folder.remember(Resumable(session_id, str(self.sandbox.worktree), self.context.system, told))

    def note_text(self, piece: str) -> None:
        self.text = limits.cut(self.text + piece, limits.DESCRIPTION)
        self.context.transcript.stream(Kind.TEXT, piece)

    def note_reasoning(self, piece: str) -> None:
        self.context.transcript.stream(Kind.REASONING, piece)

    def note_call(self, call_id: str, tool: str, arguments: Any) -> None:
        if call_id not in self._calls:
            text = limits.cut(json.dumps(arguments, ensure_ascii=False), limits.TOOL_OUTPUT)
            self._calls[call_id], self.text = ToolCall(call_id, tool, text), ""
            self.context.transcript.add(Kind.TOOL_CALL, text, tool=tool)

    def note_result(self, call_id: str, text: str, *, failed: bool) -> None:
        call = self._calls.pop(call_id, ToolCall(call_id, "", ""))
        text = limits.cut(self.context.redact(text), limits.TOOL_OUTPUT)
        self.context.transcript.add(Kind.TOOL_RESULT, text, tool=call.name, failed=failed)
        self._progress.note([call], [ToolOutput(call_id, text)])
        if halt := self._progress.reason_to_halt():
            raise Failed(halt.error, halt.ending)
        if has_concluded(self.run):
            self._link.leave_within(CONCLUDED_GRACE_SECONDS)
        release_connection()

    def note_usage(self, usage: Usage) -> None:
        """Only for a program on its own account. The gateway has counted any other's."""
        if self.run.provider is None:
            gate.record_unpriced(self.run, self.context.hold, usage)
            release_connection()

    def left_early(self, reason: str = "") -> Failed:
        """The failure of a program that ended without stating a result."""
        status = self._link.process.kill()
        said = reason or self._link.complaints.finish().strip()
        if status in CANNOT_EXECUTE:
            advice = "Install it on the PATH of Mission Control. The sandbox shows only system folders and that PATH."
            return Failed(f"{self.name} could not be run: {said} {advice}", Ending.CONFIGURATION)
        return Failed(f"{self.name} exited with status {status} before it had finished. {said}".strip())


def has_concluded(run: Run) -> bool:
    return not Run.objects.filter(pk=run.pk, conclusion={}).exists()


def text_in(content: Any) -> str:
    """The text of a tool's result, which is a string or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(block.get("text") or f"[{block.get('type')}]" for block in content)
    return content or ""
