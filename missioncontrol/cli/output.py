"""Printing. Everything passes through `say`, so that no text from an agent or a repository can steer the terminal."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any

import typer

from missioncontrol.wording import dollars

Row = dict[str, Any]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Limit = Annotated[int, typer.Option(min=1, help="How many to show, newest first.")]
Note = Annotated[str, typer.Option("--note", "-m", help="Your reason or advice.", show_default=False)]

CELL_WIDTH = 70
# Control characters but for tab and newline, and the marks that make text read in another order than it is stored.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def new_group(summary: str) -> typer.Typer:
    return typer.Typer(help=summary, no_args_is_help=True, add_completion=False, rich_markup_mode=None)


def make_safe(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def make_line(text: str) -> str:
    return make_safe(" ".join(text.split()))


def say(text: str = "", **style: Any) -> None:
    """`style` is as for `typer.secho`: `fg`, `bold`, `dim`, `nl`, `err`."""
    typer.secho(make_safe(text), **style)


def report(data: Any, as_json: bool, text: str) -> None:
    """A command's result: the data for a script, or the text for a person."""
    say(json.dumps(data, indent=2) if as_json else text)


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]], *, empty: str) -> str:
    cells = [[shorten(_describe(value), CELL_WIDTH) for value in row] for row in rows]
    if not cells:
        return empty
    lines = [[heading.upper() for heading in headings], *cells]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def details(fields: Mapping[str, Any]) -> str:
    """Labelled values, without the empty ones."""
    texts = {label: text for label, value in fields.items() if (text := _describe(value).strip())}
    width = max(map(len, texts), default=0) + 2
    return "\n".join(label.ljust(width) + text.replace("\n", "\n" + " " * width) for label, text in texts.items())


def shorten(text: str, width: int) -> str:
    line = make_line(text)
    return line if len(line) <= width else line[: width - 1] + "…"


def money(amount: str | None) -> str:
    return "" if amount is None else dollars(Decimal(amount))


def moment(timestamp: str | None) -> str:
    """In this machine's time zone."""
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}" if timestamp else ""


def _describe(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case list():
            return ", ".join(map(_describe, value))
        case dict():
            return json.dumps(value, ensure_ascii=False) if value else ""
    return str(value)
