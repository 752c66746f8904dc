"""Talking to a program in lines of JSON, without ever blocking on it."""

import json
import math
import os
import selectors
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from agents.llm import Interrupted
from agents.llm.types import Json
from agents.llm.wire import clean_json
from agents.sandbox import Process
from agents.sandbox.capture import CHUNK, STOP_LATENCY, Output

LONGEST_LINE = 32 * 1024 * 1024
COMPLAINTS = 1500
EXIT_GRACE_SECONDS = 3


class Silent(Exception):
    """The program said nothing for longer than it may."""


class Link:
    """Iterating gives the program's messages until it exits, or until the time set with `leave_within` is up."""

    def __init__(self, process: Process, *, stop: threading.Event, patience: float) -> None:
        self.process = process
        self.complaints = Output(COMPLAINTS, None)  # Its standard error, and any output that is not JSON.
        self._stop, self._patience = stop, patience
        self._heard, self._deadline = time.monotonic(), math.inf
        self._unsent, self._line = bytearray(), bytearray()
        self._messages: deque[Json] = deque()
        self._closing = self._exited = False
        self._outputs = [process.stdout, process.stderr]
        for pipe in (process.stdin, *self._outputs):
            os.set_blocking(pipe.fileno(), False)

    def write(self, text: str, *, last: bool = False) -> None:
        self._unsent += text.encode(errors="replace")
        self._closing = last

    def leave_within(self, seconds: float) -> None:
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    def let_exit(self) -> None:
        """Give a program that has stated its result a moment to save its context."""
        self.write("", last=True)
        self.leave_within(EXIT_GRACE_SECONDS)
        with suppress(Silent):
            deque(self, maxlen=0)

    def __iter__(self) -> Iterator[Json]:
        while True:
            if self._stop.is_set():
                raise Interrupted
            if self._messages:
                yield self._messages.popleft()
            elif self._exited or time.monotonic() > self._deadline:
                return
            elif time.monotonic() > self._heard + self._patience:
                raise Silent
            else:
                self._pump()

    def _pump(self) -> None:
        process = self.process
        if self._closing and not self._unsent:
            process.stdin.close()
        with selectors.PollSelector() as selector:
            selector.register(process, selectors.EVENT_READ)
            for output in self._outputs:
                selector.register(output, selectors.EVENT_READ)
            if self._unsent and not process.stdin.closed:
                selector.register(process.stdin, selectors.EVENT_WRITE)
            ready = [key.fileobj for key, _ in selector.select(STOP_LATENCY)]
        if process.stdin in ready:
            self._feed()
        for pipe in [pipe for pipe in self._outputs if pipe in ready]:
            if not (data := os.read(pipe.fileno(), CHUNK)):
                self._outputs.remove(pipe)
            if pipe is process.stdout:
                self._hear(data or b"\n")
            else:
                self.complaints.add(data)
        self._exited = process in ready and (ready == [process] or not self._outputs)

    def _feed(self) -> None:
        try:
            del self._unsent[: os.write(self.process.stdin.fileno(), self._unsent[:CHUNK])]
        except BrokenPipeError:
            self._unsent.clear()

    def _hear(self, data: bytes) -> None:
        self._heard = time.monotonic()
        *ends, rest = data.split(b"\n")
        for end in ends:
            line, self._line = self._line + end, bytearray()
            try:
                self._messages.append(clean_json(json.loads(line)))
            except (ValueError, AttributeError, RecursionError):
                self.complaints.add(bytes(line[:COMPLAINTS]) + b"\n")
        if len(self._line) < LONGEST_LINE:
            self._line += rest
