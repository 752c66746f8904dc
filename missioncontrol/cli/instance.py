"""Commands that act on the data home itself, without going through the API."""

import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from missioncontrol.home import DEFAULT_PORT, Home

Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on, at 127.0.0.1.")]


def up(
    port: Port = DEFAULT_PORT,
    flower: Annotated[bool, typer.Option("--flower", help="Also run Flower, the Celery monitor.")] = False,
    flower_port: Port = 5555,
) -> None:
    """Run everything in the foreground, and print a one-time login link. Ctrl-C stops it all."""
    launch(Home.current(), port, flower_port if flower else None)


def launch(home: Home, port: int, flower_port: int | None = None, prepare: Callable[[], None] = lambda: None) -> None:
    from missioncontrol.launcher.instance import run_instance
    from missioncontrol.launcher.supervisor import LaunchFailed
    from missioncontrol.programs import DownloadFailed

    try:
        run_instance(home, port=port, flower_port=flower_port, prepare=prepare)
    except (LaunchFailed, DownloadFailed, OSError) as error:
        sys.exit(" ".join(line.strip() for line in str(error).splitlines()))


def token() -> None:
    """Print the operator's API token for the instance in this data home."""
    print(Home.current().operator_token())


def worker() -> None:
    """Run one more worker, for this data home's instance or for the one in DATABASE_URL."""
    from missioncontrol.roles import run_role

    home = Home.current()
    if os.environ.get("DATABASE_URL"):
        if (home.path / "database").exists():
            sys.exit(f"{home.path} has a database of its own. Set MISSIONCONTROL_HOME to another folder.")
        if home.recorded_url() is None:  # No web server has run here, so this is not the main host.
            os.environ["MISSIONCONTROL_JOINED"] = "1"
    run_role("worker")
