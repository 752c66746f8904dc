"""`missioncontrol up`, from taking the data home to the last process gone."""

import contextlib
import os
import signal
import socket
import sys
from collections.abc import Callable

from missioncontrol.home import Home
from missioncontrol.launcher.child import Program
from missioncontrol.launcher.migrations import has_pending_migrations
from missioncontrol.launcher.probe import fetch_login_link, wait_until_healthy
from missioncontrol.launcher.servers import start_servers
from missioncontrol.launcher.supervisor import LaunchFailed, supervising

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
ROLE = [sys.executable, "-m", "missioncontrol.roles"]


def run_instance(home: Home, *, port: int, flower_port: int | None, prepare: Callable[[], None]) -> None:
    """Returns when asked to stop, and raises `LaunchFailed` when it cannot go on. Either way nothing is left.

    `prepare` is called once the instance answers, before it is announced.
    """
    _interrupt_on_stop_signals()
    url = f"http://127.0.0.1:{port}"
    environment = os.environ | {"MISSIONCONTROL_HOME": str(home.path), "MISSIONCONTROL_URL": url}
    environment |= {"DJANGO_SETTINGS_MODULE": "missioncontrol.settings", "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"}
    # Less memory: threads that take turns need no heap each, and tracebacks need no column numbers.
    environment |= {"MALLOC_ARENA_MAX": "2", "PYTHONNODEBUGRANGES": "1"}
    with contextlib.suppress(KeyboardInterrupt), supervising(home) as supervisor, _listen(port, "--port") as listener:
        if flower_port:
            _listen(flower_port, "--flower-port").close()
        home.record_url(url)
        start_servers(supervisor)
        if has_pending_migrations(home):
            supervisor.run(Program("release", [*ROLE, "release"], environment))
        for program in _list_programs(environment, listener, flower_port):
            supervisor.start(program)
        wait_until_healthy(supervisor, port)
        supervisor.starting = False
        prepare()
        print(f"Mission Control is running at {url}, with its data in {home.path}")
        if flower_port:
            password = home.folder("secrets") / "flower"
            print(f"Flower is at http://127.0.0.1:{flower_port}. The user is operator; the password is in {password}")
        link = fetch_login_link(home, port)
        print(f"Sign in, once, at {link}" if link else "To sign in, run `missioncontrol login`.", flush=True)
        bot = Program("bot", [*ROLE, "bot"], environment)
        while True:  # The bot is there for as long as it has a token, which settings can give and take away.
            supervisor.keep(bot, wanted=home.has_bot_token())
            supervisor.wait_until(lambda: home.has_bot_token() != supervisor.has(bot), pause=0.5)


def _list_programs(environment: dict[str, str], listener: socket.socket, flower_port: int | None) -> list[Program]:
    """They stop in the opposite order: the worker first, so that its runs can still use the API as they end."""
    port, descriptor = listener.getsockname()[1], listener.fileno()
    wanted = [
        (True, Program("web", [*ROLE, "web", str(port), str(descriptor)], environment, pass_fds=[descriptor])),
        (bool(flower_port), Program("flower", [*ROLE, "flower", str(flower_port)], environment)),
        (True, Program("beat", [*ROLE, "beat"], environment)),
        (True, Program("worker", [*ROLE, "worker"], environment, seconds_to_stop=20)),
    ]
    return [program for enabled, program in wanted if enabled]


def _listen(port: int, option: str) -> socket.socket:
    """The launcher keeps the socket, so requests wait for a restarting web process instead of being refused."""
    try:
        listener = socket.create_server(("127.0.0.1", port), backlog=512)
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise LaunchFailed(f"Cannot listen on port {port}: {cause}. Choose another with {option}.") from error
    # Connections inherit this. Without it, a response written in two parts can stall for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _interrupt_on_stop_signals() -> None:
    def interrupt(*_: object) -> None:
        # A second Ctrl-C ends the launcher on the spot, and its children with it. Service managers and terminals
        # repeat their signals without meaning that.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL if number == signal.SIGINT else signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, interrupt)
