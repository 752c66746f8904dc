"""Claude Code, through its command line's stream of JSON events."""

import json
import time

from agents.gateway.apis import MESSAGES
from agents.gateway.usage import Tally
from agents.llm.types import Json
from agents.runs.lifecycle import Ending
from agents.runtimes.complaints import Failed
from agents.runtimes.environment import mcp_url
from agents.runtimes.program import SERVER, Program, text_in

READING = ("Read", "Glob", "Grep")
WRITING = ("Edit", "Write", "NotebookEdit", "Bash")
UNATTENDED = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_MAX_RETRIES": "4",
    "DISABLE_AUTOUPDATER": "1",
    "ENABLE_TOOL_SEARCH": "false",
}
ENDINGS = {
    "rate_limit": Ending.RATE_LIMIT,
    "authentication_failed": Ending.CONFIGURATION,
    "billing_error": Ending.CONFIGURATION,
}


class ClaudeCode(Program):
    name = "Claude Code"
    executable = "claude"
    takes_system_prompt = True

    _ending: Ending | None = None
    _resets_in: float | None = None

    def take_turn(self) -> None:
        self._tally = Tally(MESSAGES)
        with self.start(self._arguments(), self._variables()) as link:
            link.write(self.compose_prompt(), last=True)
            for event in link:
                if event.get("type") == "result":
                    link.let_exit()
                    return self._end(event)
                self._read(event)
            raise self.left_early()

    def _arguments(self) -> list[str]:
        ours = {"type": "http", "url": mcp_url(), "headers": {"Authorization": "Bearer ${MISSIONCONTROL_TOKEN}"}}
        servers = {**self.repository_servers(), SERVER: ours}
        tools = [*READING]
        if not self.sandbox.read_only:
            # Only the gateway sees what subagents use.
            tools += [*WRITING, *(["Agent"] if self.run.provider else []), *(["Skill"] * self.trusts_repository)]
        return [
            *("--print", "--verbose", "--output-format=stream-json", "--include-partial-messages"),
            f"--append-system-prompt-file={self.folder.write('system.md', self.context.system)}",
            f"--mcp-config={self.folder.write('mcp.json', json.dumps({'mcpServers': servers}))}",
            "--strict-mcp-config",
            f"--setting-sources={'project' if self.trusts_repository else ''}",
            f"--tools={','.join(tools)}",
            f"--allowed-tools={','.join([*tools, *(f'mcp__{name}' for name in servers)])}",
            "--permission-mode=dontAsk",
            *([f"--model={self.run.model}"] if self.run.model else []),
            *(["--effort=high"] if self.context.assignment.think else []),
            *([f"--resume={self.resumed.id}"] if self.resumed else []),
        ]

    def _variables(self) -> dict[str, str]:
        env = UNATTENDED | {"CLAUDE_CONFIG_DIR": str(self.folder.home)}
        return env if self.run.provider else env | {"CLAUDE_CODE_OAUTH_TOKEN": self.run.agent.credential}

    def _read(self, event: Json) -> None:
        match event:
            case {"type": "system", "subtype": "init", "session_id": session_id} if not self.begun:
                self.note_session(session_id)
            case {"type": "stream_event", "event": streamed} if not event.get("parent_tool_use_id"):
                self._read_stream(streamed)
            case {"type": "assistant", "error": str(error)} if self.run.provider is None:
                self._ending = ENDINGS.get(error)
            case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    if block["type"] == "tool_use":
                        self.note_call(block["id"], block["name"].removeprefix(f"mcp__{SERVER}__"), block["input"])
                    elif block["type"] == "tool_result":
                        failed = bool(block.get("is_error"))
                        self.note_result(block["tool_use_id"], text_in(block.get("content")), failed=failed)
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": int(resets_at)}}:
                self._resets_in = max(resets_at - time.time(), 1)

    def _read_stream(self, event: Json) -> None:
        match event:
            case {"delta": {"type": "text_delta", "text": text}}:
                self.note_text(text)
            case {"delta": {"type": "thinking_delta", "thinking": thought}}:
                self.note_reasoning(thought)
        self._tally.read(event)
        if self._tally.finished:
            usage, self._tally = self._tally.usage, Tally(MESSAGES)
            if usage:
                self.note_usage(usage)

    def _end(self, result: Json) -> None:
        said = result.get("result") or " ".join(result.get("errors") or ())
        if result.get("is_error"):
            raise Failed(
                f"Claude Code failed: {said or result.get('subtype')}", self._ending, resets_in=self._resets_in
            )
        self.text = said or self.text
