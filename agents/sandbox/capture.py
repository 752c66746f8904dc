"""Feeds a process its input and collects its output, within limits of time and size."""

import codecs
import math
import os
import selectors
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from agents.sandbox.process import Process
from missioncontrol.limits import TOOL_OUTPUT

Ending = Literal["exited", "timeout", "idle", "stopped"]

CHUNK = 65536
STOP_LATENCY = 0.15  # An Event has no descriptor to wait on.


@dataclass(frozen=True)
class Result:
    """A command that a signal ended has the exit code a shell would give it: 128 plus the signal's number."""

    exit_code: int
    output: str
    ending: Ending
    seconds: float

    @property
    def ok(self) -> bool:
        return self.ending == "exited" and self.exit_code == 0


class Output:
    """Turns a stream of bytes into storable text, of which it keeps the start and the end."""

    def __init__(self, limit: int, listener: Callable[[str], None] | None) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._listener = listener
        self._head_size = limit // 3
        self._tail_size = limit - self._head_size
        self._head = self._tail = ""
        self._dropped = 0

    def add(self, data: bytes, *, final: bool = False) -> None:
        text = self._decoder.decode(data, final).replace("\0", "\ufffd")
        if text and self._listener:
            self._listener(text)
        room = self._head_size - len(self._head)
        self._head += text[:room]
        self._tail += text[room:]
        excess = max(0, len(self._tail) - self._tail_size)
        self._tail = self._tail[excess:]
        self._dropped += excess

    def finish(self) -> str:
        self.add(b"", final=True)
        gap = f"\n[… {self._dropped:,} characters cut …]\n" if self._dropped else ""
        return self._head + gap + self._tail


def capture(
    process: Process,
    stdin: str,
    *,
    timeout: float,
    idle_timeout: float | None = None,
    stop: threading.Event | None = None,
    on_output: Callable[[str], None] | None = None,
    limit: int = TOOL_OUTPUT,
) -> Result:
    started = time.monotonic()
    output = Output(limit, on_output)
    os.set_blocking(process.stdin.fileno(), False)
    os.set_blocking(process.stdout.fileno(), False)
    ending = _pump(process, stdin.encode(errors="replace"), output, started + timeout, idle_timeout or math.inf, stop)
    exit_code = process.kill()
    while data := process.stdout.read(CHUNK):
        output.add(data)
    return Result(exit_code, output.finish(), ending, time.monotonic() - started)


def _pump(
    process: Process, stdin: bytes, output: Output, deadline: float, patience: float, stop: threading.Event | None
) -> Ending:
    unsent = memoryview(stdin)
    heard = time.monotonic()
    with selectors.DefaultSelector() as selector:
        selector.register(process, selectors.EVENT_READ)
        selector.register(process.stdout, selectors.EVENT_READ)
        selector.register(process.stdin, selectors.EVENT_WRITE)
        while not (stop and stop.is_set()):
            now = time.monotonic()
            if now >= deadline:
                return "timeout"
            if now >= heard + patience:
                return "idle"
            for key, _ in selector.select(min(deadline - now, heard + patience - now, STOP_LATENCY if stop else 60)):
                if key.fileobj is process:
                    return "exited"
                if key.fileobj is process.stdin:
                    if not (unsent := _feed(key.fd, unsent)):
                        selector.unregister(process.stdin)
                        process.stdin.close()
                elif data := os.read(key.fd, CHUNK):
                    output.add(data)
                    heard = time.monotonic()
                else:
                    selector.unregister(process.stdout)
    return "stopped"


def _feed(pipe: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(pipe, unsent[:CHUNK]) :]
    except BrokenPipeError:
        return unsent[:0]
