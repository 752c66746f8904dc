"""A note as text: its front matter, its body, and a file name that is safe everywhere."""

import hashlib
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

import yaml

from agents.models import Memory
from agents.redaction import Redactor
from missioncontrol import limits
from missioncontrol.errors import Invalid
from missioncontrol.plain_yaml import dump_yaml, load_yaml

FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)
OPENING = re.compile(r"\s*---[ \t]*\n\s*[\w-]+[ \t]*:")
WIKI_LINK = re.compile(r"\[\[(?:[^\]|]*/)?([^\]|/]+)(?:\|[^\]]*)?\]\]")
OWNER_LINK = re.compile(r"^((?:agent|project): '\[\[[^\]\n]*\]\]')$", re.MULTILINE)
NAME_BYTES = 120
# Taking a note with one of these for the whole team's would show it to more agents than was meant.
MISSPELT = {"agents": "agent", "projects": "project"}


def safe_name(title: str) -> str:
    """Without what Windows, macOS or a wiki link would choke on, and never hidden or a path."""
    name = re.sub(r'[\\/:*?"<>|#^\[\]]', " ", unicodedata.normalize("NFC", title))
    name = "".join(character for character in " ".join(name.split()) if character.isprintable())
    name = name.encode()[:NAME_BYTES].decode(errors="ignore").strip(". ") or "Note"
    return f"_{name}" if re.match(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", name, re.IGNORECASE) else name


def fingerprint_of(body: str) -> str:
    """The same for texts that differ only in letter case, spacing, quotes and the punctuation of prose."""
    words = (word.lstrip("\"'`“‘*").rstrip("\"'`”’*.,;:!") for word in body.casefold().split())  # noqa: RUF001
    kept = " ".join(word for word in words if word not in ("", "the"))
    return hashlib.sha256(unicodedata.normalize("NFKC", kept).encode()).hexdigest()


def redact_text(text: str, redact: Redactor) -> str:
    """But for the links to its agent and project, since a secret such as DB_NAME may be the project's name."""
    return "".join(part if index % 2 else redact(part) for index, part in enumerate(OWNER_LINK.split(text)))


def read_text(memory: Memory, text: str) -> None:
    """Set a memory's fields from the text of its file, or raise Invalid and change nothing."""
    written, body = _split(text)
    properties = {key.strip().lower(): value for key, value in written.items()}
    for wrong, right in MISSPELT.items():
        if properties.get(wrong):
            raise Invalid(**{wrong: f"Write `{right}` and one name."})
    title, kind, agent, project, author, created = (
        _one_value(name, properties.get(name, ""))
        for name in ("title", "type", "agent", "project", "author", "created")
    )
    memory.markdown, memory.body, memory.fingerprint = text, body, fingerprint_of(body)
    memory.title = (title or PurePosixPath(memory.path).stem)[: limits.TITLE]
    memory.kind = kind.lower() if kind.lower() in Memory.Kind.values else Memory.Kind.FACT
    memory.agent_name, memory.project_name, memory.author = agent, project, author
    with suppress(ValueError, OverflowError):  # The date only orders notes, and the operator's may be in any form.
        memory.created_at = min(datetime.fromisoformat(created).astimezone(UTC), datetime.now(UTC))


def compose_text(memory: Memory) -> str:
    """The file for a memory's fields, keeping the operator's other properties."""
    ours = {
        "title": "" if memory.title == PurePosixPath(memory.path).stem else memory.title,
        "type": str(memory.kind),
        "agent": _as_link(memory.agent_name),
        "project": _as_link(memory.project_name),
        "author": memory.author,
    }
    theirs = {key: value for key, value in _split(memory.markdown)[0].items() if key.strip().lower() not in ours}
    if not memory.markdown:
        theirs["created"] = memory.created_at.isoformat(timespec="seconds")
    properties = {key: value for key, value in ours.items() if value} | theirs
    return f"---\n{dump_yaml(properties)}---\n{memory.body}\n"


def _split(text: str) -> tuple[dict[str, Any], str]:
    if (found := FRONT_MATTER.match(text)) is None:
        if OPENING.match(text):
            raise Invalid(front_matter="It has no closing `---` line.")
        return {}, text.strip()
    try:
        properties = load_yaml("\n" * text.count("\n", 0, found.start(1)) + found[1]) or {}
    except yaml.YAMLError as error:
        raise Invalid(front_matter=str(error)) from None
    if not isinstance(properties, dict):
        raise Invalid(front_matter="Write it as lines of `name: value`.")
    return properties, text[found.end() :].strip()


def _one_value(name: str, value: Any) -> str:
    while isinstance(value, list) and len(value) <= 1:  # YAML reads an unquoted [[Joe]] as a list in a list.
        value = value[0] if value else ""
    if not isinstance(value, str | None):
        raise Invalid(**{name: "Give one value."})
    text = " ".join((value or "").split())
    link = WIKI_LINK.fullmatch(text) if name != "title" else None
    return link[1].strip() if link else text


def _as_link(name: str) -> str:
    return f"[[{name}]]" if name == safe_name(name) else name
