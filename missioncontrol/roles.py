"""The processes of an instance, as the launcher and the Procfile start them: `python -m missioncontrol.roles ROLE`.

They call Celery directly, because its own command would load Flower and Tornado into each of them.
"""

import gc
import os
import resource
import signal
import sys
import threading
import warnings
from collections.abc import Callable

from missioncontrol.home import Home

OPEN_FILES = 10_000


def run_release() -> None:
    import django
    from django.core.management import execute_from_command_line

    django.setup()
    _finish_loading()
    gc.set_threshold(200_000)  # Each step of a migration builds the models anew.
    execute_from_command_line(["manage.py", "release"])
    gc.freeze()  # Or they would all be taken apart on the way out.


def run_web(port: str, descriptor: str = "") -> None:
    """Serve on the port, or on the socket that the launcher has already bound to it."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "missioncontrol.settings"
    from daphne.cli import CommandLineInterface

    import missioncontrol.asgi  # noqa: F401

    Home.current().record_url(f"http://127.0.0.1:{port}")
    address = ["--fd", descriptor] if descriptor else ["--bind", "127.0.0.1", "--port", port]
    _finish_loading()
    # Verbosity 0 turns off the access log, which would hold login links.
    CommandLineInterface().run([*address, "--verbosity", "0", "missioncontrol.asgi:application"])


def run_worker() -> None:
    os.environ.update(DJANGO_SETTINGS_MODULE="missioncontrol.settings", CELERY_SKIP_CHECKS="1")
    from celery.exceptions import SecurityWarning

    from missioncontrol.celery import app
    from missioncontrol.settings import WORKER_THREADS

    warnings.simplefilter("ignore", SecurityWarning)  # About root and pickle; jobs are JSON.
    worker = app.Worker(
        concurrency=WORKER_THREADS,
        heartbeat_interval=20,  # Only Flower listens to these.
        without_mingle=True,
        without_gossip=True,
        quiet=True,
        redirect_stdouts=False,
    )
    _finish_loading()
    worker.start()
    sys.exit(worker.exitcode)


def run_beat() -> None:
    os.environ.pop("DJANGO_SETTINGS_MODULE", None)  # Or Celery would load Django.
    from missioncontrol.celery import app

    _finish_loading()
    app.Beat(quiet=True, redirect_stdouts=False, socket_timeout=None).run()


def run_bot() -> None:
    os.environ.update(DJANGO_SETTINGS_MODULE="missioncontrol.settings", PTB_TIMEDELTA="1")
    import django
    from django.utils.module_loading import import_string

    django.setup()
    serve, stop = import_string("ceo.telegram.bot.run_bot"), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    _finish_loading()
    serve(stop)


def run_flower(port: str) -> None:
    os.environ["FLOWER_BASIC_AUTH"] = f"operator:{Home.current().secret('flower')}"
    from missioncontrol.celery import app

    _finish_loading()
    app.start(["flower", "--address=127.0.0.1", f"--port={port}"])


ROLES: dict[str, Callable[..., None]] = {
    "release": run_release,
    "web": run_web,
    "worker": run_worker,
    "beat": run_beat,
    "bot": run_bot,
    "flower": run_flower,
}


def run_role(name: str, *arguments: str) -> None:
    gc.disable()  # Imports make many lasting objects and little garbage.
    home = Home.current()
    os.environ["MISSIONCONTROL_HOME"] = str(home.path)
    os.chdir(home.state)  # Celery and Daphne import from the current folder, which may be somebody's project.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < OPEN_FILES:  # Hundreds of runs each hold pipes and sockets.
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, OPEN_FILES) if hard > 0 else OPEN_FILES, hard))
    ROLES[name](*arguments)


def _finish_loading() -> None:
    gc.freeze()
    gc.set_threshold(20_000)  # By default the collector runs several times for each query.
    gc.enable()


if __name__ == "__main__":
    run_role(*sys.argv[1:])
