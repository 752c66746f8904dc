"""Where an agent's program keeps its own state: one folder for each agent and subject, shared with nobody else."""

import hashlib
import json
import os
import shutil
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from django.conf import settings

from agents.models import Run
from agents.sandbox import Sandbox

KEPT_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Resumable:
    """A context that the program can go on with: its own id for it, where it worked, and what it has been told."""

    id: str
    worktree: str
    system: str
    told: str


class SessionFolder:
    """The program can write `home` and nothing beside it."""

    def __init__(self, run: Run) -> None:
        # A context that another program, account or model wrote cannot be continued.
        owner = [run.subject, run.kind, run.agent_id, run.agent.runtime, run.agent.command, run.provider_id, run.model]
        sessions = settings.HOME.folder("sessions")
        self._path = sessions / hashlib.sha256(json.dumps(owner).encode()).hexdigest()[:24]
        self.home = self._path / "home"
        self.home.mkdir(parents=True, exist_ok=True)
        os.utime(self._path)
        _remove_unused(sessions)

    def write(self, name: str, text: str) -> Path:
        file = self.home / name
        # The program may have left a folder or a symlink there.
        shutil.rmtree(file, ignore_errors=True)
        file.unlink(missing_ok=True)
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
        return file

    def empty_sandbox(self) -> Sandbox:
        """For a run without a project."""
        empty = self._path / "empty"
        empty.mkdir(exist_ok=True)
        return Sandbox(worktree=empty, home=self.home, read_only=True)

    def recall(self) -> Resumable | None:
        try:
            return Resumable(**json.loads((self._path / "resume.json").read_text()))
        except (FileNotFoundError, ValueError):  # A power cut can leave the file empty.
            return None

    def remember(self, resumable: Resumable) -> None:
        draft = self._path / "resume.new"
        draft.write_text(json.dumps(asdict(resumable)))
        draft.replace(self._path / "resume.json")

    def remove(self) -> None:
        shutil.rmtree(self._path, ignore_errors=True)


def _remove_unused(sessions: Path) -> None:
    for folder in sessions.iterdir():
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < time.time() - KEPT_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
