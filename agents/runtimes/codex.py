"""Codex, through `codex exec` and its stream of JSON events."""

import json
from typing import Any

from agents.llm.types import Json
from agents.llm.wire import split_usage
from agents.runtimes.complaints import Failed
from agents.runtimes.environment import gateway_url, mcp_url
from agents.runtimes.program import SERVER, Program, text_in

FEATURES_OFF = (
    *("plugins", "remote_plugin", "apps", "daemon_auto_start", "daemon_updates", "unbounded_connection_retries"),
    *("image_generation", "browser_use", "computer_use", "goals", "skill_mcp_dependency_install"),
    "shell_snapshot",  # It would write the environment, and the credential in it, to a file.
)
UNATTENDED = {
    "approval_policy": "never",
    "check_for_update_on_startup": False,
    "web_search": "disabled",
    "analytics": {"enabled": False},
    "feedback": {"enabled": False},
    "project_doc_max_bytes": 0,  # The system prompt has AGENTS.md already.
    "allow_login_shell": False,  # A login shell would replace the sandbox's PATH.
}


class Codex(Program):
    name = "Codex"
    executable = "codex"
    takes_system_prompt = True

    def take_turn(self) -> None:
        lines = [f"{name} = {_as_toml(value)}\n" for name, value in self._config().items()]
        self.folder.write("config.toml", "".join(lines))
        env = {"CODEX_HOME": str(self.folder.home)}
        if self.run.provider is None:
            env["CODEX_ACCESS_TOKEN"] = self.run.agent.credential
        resume = ["resume", self.resumed.id] if self.resumed else []
        last_error = ""
        with self.start(["exec", *resume, "--json", "--skip-git-repo-check", "-"], env) as link:
            link.write(self.compose_prompt(), last=True)
            for event in link:
                match event:
                    case {"type": "thread.started", "thread_id": thread_id}:
                        self.note_session(thread_id)
                    case {"type": "item.started" | "item.completed", "item": item}:
                        self._read(item, completed=event["type"] == "item.completed")
                    case {"type": "error", "message": message}:
                        last_error = message
                    case {"type": "turn.failed", "error": error}:
                        link.let_exit()
                        raise Failed(f"Codex failed: {error['message']}")
                    case {"type": "turn.completed", "usage": used}:
                        link.let_exit()
                        return self._count(used)
            raise self.left_early(last_error)

    def _config(self) -> Json:
        run, trusted = self.run, self.trusts_repository
        servers = {name: _server(described) for name, described in self.repository_servers().items()}
        servers[SERVER] = {"url": mcp_url(), "bearer_token_env_var": "MISSIONCONTROL_TOKEN", "required": True}
        # Its own sandbox cannot start inside ours.
        confined = self.sandbox.read_only and not self.sandbox.enabled
        config: Json = UNATTENDED | {
            "developer_instructions": self.context.system,
            "sandbox_mode": "read-only" if confined else "danger-full-access",
            "features": dict.fromkeys(FEATURES_OFF, False) | {"hooks": trusted},
            "skills": {"include_instructions": trusted},
            "projects": {str(self.sandbox.worktree.resolve()): {"trust_level": "trusted" if trusted else "untrusted"}},
            "mcp_servers": {name: each | {"default_tools_approval_mode": "approve"} for name, each in servers.items()},
        }
        if run.model:
            config["model"] = run.model
        if self.context.assignment.think:
            config["model_reasoning_effort"] = "high"
        if run.provider:
            gateway = {"name": "Mission Control", "base_url": f"{gateway_url()}/v1", "env_key": "MISSIONCONTROL_TOKEN"}
            config |= {"model_provider": SERVER, "model_providers": {SERVER: gateway | {"wire_api": "responses"}}}
        return config

    def _read(self, item: Json, *, completed: bool) -> None:
        match item:
            case {"type": "agent_message", "text": text} if completed:
                self.note_text(f"\n\n{text}" if self.text else text)
            case {"type": "reasoning", "text": text} if completed:
                self.note_reasoning(f"{text}\n\n")
            case {"type": "command_execution", "command": command}:
                self._read_tool(item, "shell", {"command": command}, item.get("aggregated_output") or "", completed)
            case {"type": "file_change", "changes": changes}:
                # It does not say what it changed, so without the id two edits of one file would look like a loop.
                self._read_tool(item, "apply_patch", changes, f"{item['id']}: {item['status']}", completed)
            case {"type": "mcp_tool_call", "tool": tool}:
                output = text_in((item.get("result") or {}).get("content")) or (item.get("error") or {}).get("message")
                self._read_tool(item, tool, item.get("arguments"), output or "", completed)

    def _read_tool(self, item: Json, tool: str, arguments: Any, output: str, completed: bool) -> None:
        self.note_call(item["id"], tool, arguments)
        if completed:
            self.note_result(item["id"], output, failed=item.get("status") != "completed")

    def _count(self, used: Json) -> None:
        cached = {
            "cached_tokens": used.get("cached_input_tokens"),
            "cache_write_tokens": used.get("cache_write_input_tokens"),
        }
        self.note_usage(split_usage(used["input_tokens"], cached, used["output_tokens"]))


def _server(described: Json) -> Json:
    if "url" in described:
        return {"url": described["url"], "http_headers": described.get("headers", {})}
    return {name: described[name] for name in ("command", "args", "env") if name in described}


def _as_toml(value: Any) -> str:
    """JSON's strings, numbers and arrays are TOML's too, but for one control character."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_toml(name)} = {_as_toml(inner)}" for name, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
