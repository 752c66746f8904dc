"""The tool that runs an agent's commands in the sandbox."""

import threading

from pydantic import BaseModel

from agents.sandbox import Sandbox
from agents.tools.tool import Tool
from missioncontrol.errors import Declined
from missioncontrol.limits import TOOL_OUTPUT

ROOM_FOR_NOTES = 200


class Shell(BaseModel):
    command: str


def shell_tool(sandbox: Sandbox, stop: threading.Event, timeout: float = 600) -> Tool:
    def run(arguments: Shell) -> str:
        result = sandbox.run(arguments.command, timeout=timeout, stop=stop, limit=TOOL_OUTPUT - ROOM_FOR_NOTES)
        if result.ok:
            return result.output or "[no output]"
        note = {
            "timeout": f"killed after {timeout:g} seconds",
            "stopped": "killed because the run was stopped",
        }.get(result.ending, f"exit status {result.exit_code}")
        raise Declined(f"{result.output.rstrip()}\n[{note}]".lstrip("\n"))

    description = (
        f"Run a command with sh -c in the repository root, for up to {timeout:g} s. Each call starts afresh: "
        "background processes are killed and $TMPDIR is emptied. Git is read-only."
    )
    return Tool("shell", description if sandbox.network else f"{description} No network.", Shell, run)
