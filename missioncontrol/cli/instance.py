"""Commands that act on the data home itself, without going through the API."""

import sys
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
    from missioncontrol.launcher.instance import run_instance
    from missioncontrol.launcher.supervisor import LaunchFailed
    from missioncontrol.programs import DownloadFailed

    try:
        run_instance(Home.current(), port=port, flower_port=flower_port if flower else None)
    except (LaunchFailed, DownloadFailed, OSError) as error:
        sys.exit(" ".join(line.strip() for line in str(error).splitlines()))


def token() -> None:
    """Print the operator's API token for the instance in this data home."""
    print(Home.current().operator_token())


def worker() -> None:
    """Run one more worker, against this data home's servers or those in DATABASE_URL and REDIS_URL."""
    from missioncontrol.roles import run_role

    run_role("worker")
