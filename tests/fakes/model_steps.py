"""What a test tells the fake model to do next."""

import json
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Step:
    text: str = ""
    calls: tuple = ()
    reasoning: str = ""
    chunks: int | list = 3
    delay: float = 0
    output_tokens: int | None = None
    report_usage: bool = True
    ending: str = "complete"
    status: int = 200
    headers: dict = field(default_factory=dict)
    error_type: str = ""
    error: str = ""

    def but(self, **changes):
        """Vary any step, as in `call("submit").but(delay=0.1, reasoning="Done.")`."""
        return replace(self, **changes)


def say(text, *, chunks=3, delay=0, output_tokens=None):
    """Stream `text` in a number of chunks (or in the listed ones), `delay` seconds before each."""
    return Step(text, chunks=chunks, delay=delay, output_tokens=output_tokens)


def call(name, /, **arguments):
    return raw_call(name, json.dumps(arguments))


def raw_call(name, arguments):
    """Call a tool with argument text that need not be JSON."""
    return Step(calls=((name, arguments),))


def calls(*steps, text=""):
    return Step(text, calls=tuple(one for step in steps for one in step.calls))


def fail(status, message="Something went wrong.", headers=None, *, error_type=""):
    return Step(error=message, status=status, headers=headers or {}, error_type=error_type)


def hang(text=None):
    """Go silent until the client hangs up: before the headers, or after streaming `text`."""
    return Step(ending="mute") if text is None else Step(text, ending="hang")


def drop(text="Half a rep", *, cleanly=False):
    """Stream `text`, then cut the connection, or end the HTTP response properly with the reply unfinished."""
    return Step(text, ending="stop" if cleanly else "drop")


def fail_midway(error_type, message, text="Half a rep"):
    """Stream `text`, then an error event."""
    return Step(text, ending="error", error_type=error_type, error=message)
