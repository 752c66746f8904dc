"""Filling a new instance for the demo, through its API as anyone could."""

import os
import subprocess
from pathlib import Path

from missioncontrol.cli.client import Client
from missioncontrol.demo.replay import MODEL, read_script

PRETEND_PRICES = {"input": 3, "output": 15, "context_window": 200_000}


def create_repository(folder: Path) -> Path:
    folder.mkdir()
    for name, text in read_script()["files"].items():
        (folder / name).write_text(text)
    git = ["git", "-c", "user.name=Demo", "-c", "user.email=demo@example.invalid"]
    # The operator's own settings might sign commits or run hooks.
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for arguments in (["init", "--initial-branch=main"], ["add", "."], ["commit", "--message=Add a cart"]):
        subprocess.run([*git, *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    return folder


def set_stage(api: Client, repository: Path, model_url: str) -> None:
    script = read_script()
    api.post("providers", name=MODEL, kind="openai_compatible", base_url=model_url, prices={MODEL: PRETEND_PRICES})
    api.post("team/starter")
    team = {agent["role"]: agent["id"] for agent in api.rows("agents")}
    project = api.post("projects", repo=str(repository), **script["project"])["id"]
    for agent in team.values():
        api.patch(f"agents/{agent}", {"model": MODEL, "think_interval_minutes": None, "projects": [project]})
    api.post(
        "memories", kind="preference", title="Small commits", text="Keep each change small enough to read at once."
    )
    api.post("missions", project=project, proposer=team["lead"], **script["mission"])
    for task in script["tasks"]:
        api.post("tasks", project=project, **task)
