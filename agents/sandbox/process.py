"""The worker's side of a supervised command."""

import atexit
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import FileIO
from pathlib import Path

from agents.sandbox.launch import Launch

SERVE = "import sys; sys.path[:] = sys.argv[1:]; from agents.sandbox.supervisor import serve; serve()"


class Process:
    """A running command with unbuffered binary pipes. Selecting on it tells when its whole tree is dead."""

    def __init__(self, channel: socket.socket, stdin: FileIO, stdout: FileIO, stderr: FileIO) -> None:
        self.stdin, self.stdout, self.stderr = stdin, stdout, stderr
        self._channel = channel

    def fileno(self) -> int:
        return self._channel.fileno()

    def wait(self, timeout: float | None = None) -> int:
        """The exit code, once every process of the command is dead. Raises TimeoutError if that takes too long."""
        answered = select.poll()
        answered.register(self, select.POLLIN)
        if not answered.poll(None if timeout is None else timeout * 1000):
            raise TimeoutError
        try:
            # Peeking leaves the answer for other threads and later calls.
            answer = self._channel.recv(1, socket.MSG_PEEK)
        except ConnectionResetError:
            answer = b""
        return answer[0] if answer else 128 + signal.SIGKILL

    def kill(self) -> int:
        with suppress(OSError):  # macOS objects when the supervisor has already left.
            self._channel.shutdown(socket.SHUT_WR)
        return self.wait()


def _open_channel() -> tuple[socket.socket, socket.socket]:
    """Celery sets a default time-out while it reconnects, which would leave the other process a non-blocking socket."""
    ends = socket.socketpair()
    for end in ends:
        end.setblocking(True)
    return ends


class ForkServer:
    """One small process per worker that forks the supervisors, which is far cheaper than starting Python for each."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def connect(self) -> socket.socket:
        """A channel to a new supervisor."""
        ours, theirs = _open_channel()
        with theirs, self._lock:
            if self._running and self._running[0].poll() is not None:
                self.close()
            self._running = self._running or self._start()
            socket.send_fds(self._running[1], [b"."], [theirs.fileno()])
        return ours

    def close(self) -> None:
        if self._running:
            server, control = self._running
            self._running = None
            control.close()
            server.kill()
            server.wait()

    def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        ours, theirs = _open_channel()
        with theirs:
            server = subprocess.Popen(
                [sys.executable, "-I", "-X", "utf8", "-c", SERVE, *(str(Path(entry).absolute()) for entry in sys.path)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                cwd="/",
                env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
                start_new_session=True,  # A signal to the worker's group must leave the supervisors to clean up.
            )
        return server, ours


_server = ForkServer()
atexit.register(_server.close)


@contextmanager
def start_process(launch: Launch, lock_fd: int | None, *, merge_output: bool) -> Iterator[Process]:
    with ExitStack() as ours:
        channel = ours.enter_context(_server.connect())
        with ExitStack() as theirs:
            child_in, stdin = _open_pipe(theirs, ours)
            stdout, child_out = _open_pipe(ours, theirs)
            stderr, child_err = _open_pipe(ours, theirs)
            fds = [end.fileno() for end in (child_in, child_out, child_out if merge_output else child_err)]
            socket.send_fds(channel, [b"."], fds if lock_fd is None else [*fds, lock_fd])
            channel.sendall(json.dumps(vars(launch)).encode() + b"\n")
        process = Process(channel, stdin, stdout, stderr)
        ours.callback(process.kill)
        yield process


def _open_pipe(reader: ExitStack, writer: ExitStack) -> tuple[FileIO, FileIO]:
    read_end, write_end = os.pipe()
    return reader.enter_context(FileIO(read_end, "r")), writer.enter_context(FileIO(write_end, "w"))
