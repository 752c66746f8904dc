"""Cloning a task's work from its bundle."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from missioncontrol.cli.client import Client, Failed


def check_out(api: Client, task_id: int, folder: Path | None) -> Path:
    with tempfile.NamedTemporaryFile(suffix=".bundle") as bundle:
        with api.open("GET", f"tasks/{task_id}/bundle") as response:
            shutil.copyfileobj(response, bundle)
        bundle.flush()
        folder = Path(folder or tempfile.mkdtemp(prefix=f"task-{task_id}-")).absolute()
        _run_git("clone", "--quiet", "--origin=origin", "--", bundle.name, str(folder))
    _run_git("-C", str(folder), "remote", "remove", "origin")
    return folder


def _run_git(*arguments: str) -> None:
    """Without the operator's configuration, whose hooks path or filters could run what the agent wrote."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    git = subprocess.run(["git", *arguments], env=environment, capture_output=True, errors="replace")
    if git.returncode:
        raise Failed(f"The work cannot be checked out: {git.stderr.removeprefix('fatal: ')}")
