import os
import shutil
import sys
import tempfile
from pathlib import Path

from missioncontrol.cli.client import Client
from missioncontrol.cli.instance import Port, launch
from missioncontrol.home import DEFAULT_PORT, Home

# Whatever would tie the demo to the operator's own instance, accounts or bot.
WITHHELD = ("MISSIONCONTROL_", "ANTHROPIC_", "OPENAI_", "OLLAMA_", "TELEGRAM_", "DATABASE_URL", "REDIS_URL")
INTRODUCTION = """\
This is a demo. Its model replays a script and its dollars are pretend; worktrees, checks and commits are real.
The sample repository is {repository}. Ctrl-C deletes it and all the demo's data."""


def demo(port: Port = DEFAULT_PORT + 1) -> None:
    """Watch a team work on a sample repository, with a replayed model. It needs no key, and keeps nothing."""
    from missioncontrol.demo.replay import serving_replay
    from missioncontrol.demo.staging import create_repository, set_stage

    if not shutil.which("git"):
        sys.exit("There is no git on the PATH. Install it with your system's package manager.")
    with tempfile.TemporaryDirectory(prefix="missioncontrol-demo-") as folder, serving_replay() as model_url:
        home = Home(Path(folder, "home").resolve())
        for name in [name for name in os.environ if name.startswith(WITHHELD)]:
            del os.environ[name]
        os.environ.update(MISSIONCONTROL_HOME=str(home.path), MISSIONCONTROL_DEMO="1")
        repository = create_repository(Path(folder, "till"))
        print(INTRODUCTION.format(repository=repository), flush=True)
        try:
            launch(
                home, port, prepare=lambda: set_stage(Client(home.url(), home.operator_token()), repository, model_url)
            )
        finally:
            shutil.rmtree(home.sockets, ignore_errors=True)
