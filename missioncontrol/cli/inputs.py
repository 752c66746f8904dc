"""Values that do not fit an ordinary option: any field by name, and secrets."""

import getpass
import json
import sys
from typing import Annotated, Any, TextIO

import typer

from missioncontrol.cli.client import Failed
from missioncontrol.cli.output import Row

Name = Annotated[str, typer.Argument(metavar="NAME", help="Its name or id.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="Any other field of the API. Repeatable.")
]


def read_settings(pairs: list[str] | None) -> Row:
    """A value is text, which the API converts, unless it is `null` or a JSON list or object."""
    settings = {}
    for pair in pairs or []:
        name, separator, text = pair.partition("=")
        if not separator:
            raise Failed(f"Write {pair} as FIELD=VALUE.")
        settings[name.replace("-", "_")] = _read_value(name, text)
    return settings


def _read_value(name: str, text: str) -> Any:
    try:
        return json.loads(text) if text == "null" or text.startswith(("[", "{")) else text
    except ValueError as error:
        raise Failed(f"{name}: This is not valid JSON: {error}") from None


def read_secret(label: str) -> str:
    """From a hidden prompt or standard input, because arguments show in `ps` and in the shell's history."""
    secret = getpass.getpass(f"{label}: ") if sys.stdin.isatty() else sys.stdin.read()
    return secret.strip()


def read_text(text: str | None) -> str | None:
    return sys.stdin.read() if text == "-" else text


def read_file(file: TextIO) -> str:
    try:
        return file.read()
    except UnicodeDecodeError:
        raise Failed(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from None
