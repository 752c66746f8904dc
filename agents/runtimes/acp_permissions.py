"""What an ACP agent is permitted when it asks."""

import os
import re
from pathlib import Path

from agents.access.operations import OPERATIONS, tools_for
from agents.llm.types import Json
from agents.models import Run
from agents.runtimes.program import SERVER
from agents.sandbox import Sandbox

READING = ("read", "search", "think")


def find_objection(call: Json, run: Run, sandbox: Sandbox, home: Path) -> str:
    """Why a tool call is refused, if it is. `home` is where the agent's program keeps its own files."""
    kind = call.get("kind") or "other"
    if kind == "other" and (operation := _find_operation(call)):
        offered = any(tool.name == operation for tool in tools_for(run))
        return "" if offered else f"the permissions of {run.agent} do not allow {operation} in this run"
    if sandbox.read_only and kind not in READING:
        return "this run may only read"
    if kind == "fetch" and not (run.project and run.project.network):
        return "the project does not allow the network"
    if kind == "execute":  # Only the sandbox limits a command.
        return ""
    for location in call.get("locations") or ():
        path = Path(os.path.realpath(sandbox.worktree / location["path"]))
        if not any(path.is_relative_to(folder.resolve()) for folder in (sandbox.worktree, home)):
            return f"{location['path']} is outside the worktree"
    return ""


def _find_operation(call: Json) -> str:
    """Each agent has its own spelling of a server's tool, such as `mcp__SERVER__submit` or `SERVER_submit`."""
    label = f"{call.get('name') or ''} {call.get('title') or ''}"
    words = (word.removeprefix(f"{SERVER}_") for word in re.split(r"\W+|__", label))
    return next((word for word in words if word in OPERATIONS), "") if SERVER in label else ""
