"""Lists and searches the files of a worktree that git would not ignore."""

import io
import shlex
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from agents.sandbox import Sandbox, SandboxUnavailable, backend_name
from missioncontrol.errors import Declined
from missioncontrol.programs import program

SECONDS = 30
MEMORY_KB = 1024 * 1024
OUTPUT = 20_000_000
OPTIONS = (
    *("--hidden", "--glob=!.git", "--sort=path", "--no-messages", "--no-config", "--no-require-git"),
    *("--no-ignore-parent", "--no-ignore-global", "--no-ignore-exclude", "--no-ignore-dot"),
)


def run_ripgrep(root: Path, *arguments: str, ignore_files: Sequence[Path] = ()) -> list[str]:
    """It runs confined and limited, because it opens any .gitignore, be that a pipe or a link to a host's file."""
    ripgrep = program("rg")
    words = [str(ripgrep), *OPTIONS, *(f"--ignore-file={path}" for path in ignore_files), *arguments]
    command = f"ulimit -d {MEMORY_KB} 2>/dev/null; exec {shlex.join(words)} </dev/null"
    readable = [ripgrep.parent.parent, *ignore_files]
    output, full = io.StringIO(), threading.Event()

    def collect(text: str) -> None:
        output.write(text)
        if output.tell() > OUTPUT:
            full.set()

    with tempfile.TemporaryDirectory() as home:
        sandbox = Sandbox(root, Path(home), readable=readable, read_only=True, enabled=_can_confine())
        result = sandbox.run(command, timeout=SECONDS, stop=full, on_output=collect, limit=1000)
    if full.is_set():
        raise Declined("There are too many results. Use a narrower pattern.")
    if result.ending == "timeout":
        raise Declined(f"The search took more than {SECONDS} seconds.")
    # Status 1 means that nothing matched, and 2 without a message that some file could not be read.
    if result.exit_code > 2 or (result.exit_code and result.output.startswith(("rg: ", "bwrap: "))):
        raise Declined(f"The search failed: {result.output.removeprefix('rg: ').strip()}")
    return [line.removesuffix("\r") for line in output.getvalue().split("\n")[:-1]]


def _can_confine() -> bool:
    """Where there is no sandbox, agents work only in projects for which the operator has turned it off."""
    try:
        backend_name()
    except SandboxUnavailable:
        return False
    return True
