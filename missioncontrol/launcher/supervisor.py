"""Holds a data home's lock, and keeps the children alive until it is left."""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator

import psutil

from missioncontrol.home import Home
from missioncontrol.launcher.child import Child, Program

MAX_CRASHES = 5
FIRST_PAUSE_SECONDS = 0.2
SETTLED_SECONDS = 30


class LaunchFailed(Exception):
    """The instance cannot run. The message is one line that gives the cause."""


class AlreadyRunning(LaunchFailed):
    """Another process holds this data home."""


class Supervisor:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.starting = True
        self._children: dict[str, Child] = {}
        self._crashes: dict[str, int] = {}
        self._restart_at: dict[str, float] = {}

    def start(self, program: Program) -> None:
        self._children[program.name] = Child(program, self.home)
        draft = self.home.state / "children.new"
        draft.write_text(json.dumps({name: [c.process.pid, c.created] for name, c in self._children.items()}))
        draft.replace(self.home.state / "children.json")

    def has(self, program: Program) -> bool:
        return program.name in self._children

    def keep(self, program: Program, *, wanted: bool) -> None:
        """Start or stop a program that is needed only some of the time."""
        if wanted and not self.has(program):
            self.start(program)
        elif not wanted and self.has(program):
            self._restart_at.pop(program.name, None)
            self._children.pop(program.name).stop()

    def run(self, program: Program) -> None:
        """Run a program that has to succeed before anything else goes on."""
        self.start(program)
        child = self._children[program.name]
        child.process.wait()
        self._children.pop(program.name).has_ended()
        if child.process.returncode:
            raise LaunchFailed(child.explain_end())

    def wait_until(self, condition: Callable[[], bool], *, pause: float = 0.02) -> None:
        """Restart children that die in the meantime."""
        while not condition():
            time.sleep(pause)
            for name, child in list(self._children.items()):
                if name not in self._restart_at and child.has_ended():
                    self._plan_restart(child)
                if name in self._restart_at and time.monotonic() >= self._restart_at[name]:
                    del self._restart_at[name]
                    self.start(child.program)

    def stop(self) -> None:
        """Last started, first stopped: each child can use those before it until it has gone."""
        for child in reversed(self._children.values()):
            child.stop()

    def _plan_restart(self, child: Child) -> None:
        name = child.program.name
        # Being killed from outside is no sign that the next try will fail, unless it happens straight away.
        killed = child.process.returncode == -signal.SIGKILL
        if self.starting and not killed:
            raise LaunchFailed(child.explain_end())
        settled = time.monotonic() - child.started > (1 if killed else SETTLED_SECONDS)
        crashes = self._crashes[name] = 1 if settled else self._crashes.get(name, 0) + 1
        if crashes >= MAX_CRASHES:
            raise LaunchFailed(f"Gave up after {crashes} crashes in a row: {child.explain_end()}")
        self._restart_at[name] = time.monotonic() + FIRST_PAUSE_SECONDS * 2 ** (crashes - 1)
        print(f"Restarting: {child.explain_end()}", file=sys.stderr)


@contextlib.contextmanager
def supervising(home: Home) -> Iterator[Supervisor]:
    """Take the home, clear away what a killed launcher left, and stop every child at the end."""
    with (home.state / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AlreadyRunning(f"Mission Control is already running in {home.path}, at {home.url()}.") from None
        kill_processes(recorded_children(home).values())
        _make_socket_folder(home)
        supervisor = Supervisor(home)
        try:
            yield supervisor
        finally:
            supervisor.stop()
            shutil.rmtree(home.sockets, ignore_errors=True)


def _make_socket_folder(home: Home) -> None:
    home.sockets.mkdir(mode=0o700, exist_ok=True)
    found = home.sockets.lstat()
    if found.st_uid != os.geteuid() or not stat.S_ISDIR(found.st_mode):
        raise LaunchFailed(f"{home.sockets} is not yours. Delete {home.path}/secrets/sockets to use another folder.")


def recorded_children(home: Home) -> dict[str, psutil.Process]:
    """The children of the latest launcher that still exist. A process that merely has the same id is not one."""
    try:
        records = json.loads((home.state / "children.json").read_text())
    except (FileNotFoundError, ValueError):  # A power cut can leave the file empty, and leaves no children.
        return {}
    children = {}
    for name, (pid, created) in records.items():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.create_time() == created and is_alive(process):
                children[name] = process
    return children


def kill_processes(processes: Iterable[psutil.Process]) -> None:
    doomed = list(processes)
    for process in doomed:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    deadline = time.monotonic() + 10
    while any(map(is_alive, doomed)) and time.monotonic() < deadline:
        time.sleep(0.01)


def is_alive(process: psutil.Process) -> bool:
    """In a container nobody may ever reap an orphan, so a zombie counts as gone.

    Not before its last thread has ended, though: until then it still holds its ports and locks.
    """
    try:
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.NoSuchProcess:
        return False
