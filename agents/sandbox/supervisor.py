"""The process that stands between the worker and one command, outside the sandbox.

It holds the slot's lock and adopts every orphan of the command. When the command exits, or the channel to the worker
closes (which the kernel does for a killed worker), it kills them all, and only then lets go of the lock and answers.
Nothing here depends on the worker's thread that asked, as a parent-death signal would.
"""

import json
import os
import select
import signal
import socket
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from agents.sandbox import kernel, seatbelt
from agents.sandbox.launch import Launch

if sys.platform == "linux":
    from agents.sandbox import broker, bubblewrap, landlock, private_network

CANNOT_START = 126


def serve() -> None:
    """Fork a supervisor for each channel that arrives on standard input, until the worker closes it."""
    control = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while fds := socket.recv_fds(control, 1, 1)[1]:
        with socket.socket(fileno=fds[0]) as channel:
            if os.fork() == 0:
                try:
                    control.close()
                    _supervise(channel)
                except Exception:
                    traceback.print_exc()
                finally:
                    os._exit(0)


def _supervise(channel: socket.socket) -> None:
    fds = socket.recv_fds(channel, 1, 4)[1]
    request = channel.makefile("rb").readline()
    if not request.endswith(b"\n"):
        return
    for fd in (channel.fileno(), *fds):
        os.set_inheritable(fd, False)
    exit_code = _run(Launch(**json.loads(request)), fds[:3], channel)
    for lock in fds[3:]:
        os.close(lock)
    with suppress(BrokenPipeError):
        channel.send(bytes([exit_code]))


def _run(launch: Launch, stdio: list[int], channel: socket.socket) -> int:
    os.setsid()
    kernel.adopt_orphans()
    signals = _watch_signals()
    if launch.backend == "bubblewrap":
        return _wait(_fork(launch, stdio), channel, signals)
    # Without a mount namespace /tmp is the host's, so the command gets a folder in it. Its path is short for sockets.
    with tempfile.TemporaryDirectory(prefix="mc-", dir="/tmp", ignore_cleanup_errors=True) as scratch:
        launch.writable.append(os.path.realpath(scratch))
        launch.env.setdefault("TMPDIR", scratch)
        return _wait(_fork(launch, stdio), channel, signals)


def _watch_signals() -> int:
    """A descriptor from which the numbers of arriving signals can be read."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return reader


def _fork(launch: Launch, stdio: list[int]) -> int:
    ours, theirs = socket.socketpair()
    if (child := os.fork()) == 0:
        try:
            for target, fd in enumerate(stdio):
                os.dup2(fd, target)
            _become(launch, theirs)
        except Exception as error:
            os.write(2, f"Could not start {launch.argv[0]}: {error}\n".encode(errors="replace"))
        finally:
            os._exit(CANNOT_START)
    for fd in stdio:
        os.close(fd)
    theirs.close()
    with ours:
        if launch.backend == "landlock":
            for listener in socket.recv_fds(ours, 1, 1)[1]:
                broker.Broker(listener, launch).start()
    return child


def _become(launch: Launch, supervisor: socket.socket) -> NoReturn:
    os.setsid()
    kernel.die_with_parent()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.chdir(launch.cwd)
    if launch.founds_network:
        private_network.found()
    if launch.backend == "none" and launch.avoid_root:
        kernel.become_nobody()
    if launch.backend == "bubblewrap":
        bubblewrap.execute(launch)
    if launch.backend == "landlock" and (listener := landlock.confine(launch)) is not None:
        socket.send_fds(supervisor, [b"."], [listener])
    argv = seatbelt.wrap(launch) if launch.backend == "sandbox-exec" else launch.argv
    os.execvpe(argv[0], argv, launch.env)


def _wait(child: int, channel: socket.socket, signals: int) -> int:
    try:
        while select.select([channel.fileno(), signals], [], [])[0] == [signals]:
            if set(os.read(signals, 4096)) != {signal.SIGCHLD}:
                break
            while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                if reaped[0] == child:
                    code = os.waitstatus_to_exitcode(reaped[1])
                    return code if code >= 0 else 128 - code
        return 128 + signal.SIGKILL
    finally:
        _kill_descendants(child)


def _kill_descendants(child: int) -> None:
    """Kill a generation at a time: the children of the dead become ours, until there are none."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            for pid in _list_children():
                with suppress(ProcessLookupError, PermissionError):
                    # The whole group at once, or a process that keeps forking could stay a step ahead.
                    if (group := os.getpgid(pid)) != os.getpid():
                        os.killpg(group, signal.SIGKILL)
                    os.kill(pid, signal.SIGKILL)
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _list_children() -> list[int]:
    if sys.platform != "linux":
        return []
    return [int(pid) for pid in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()]
