"""One search over everything that has a page."""

import re
from dataclasses import dataclass
from typing import Any

from django.db.models import F, Q, QuerySet, Value
from django.db.models.functions import Left

from agents.memory.notes import MEMORIES, search_notes
from agents.models import Agent, Project
from chat.models import Message
from missions.models import Artifact, Mission, Routine, Task

MOST_WORDS = 8
EXCERPT = 160
READ_CHARACTERS = 2000


@dataclass(frozen=True)
class Source:
    """`page` is the URL name of a row's page. The fields after `rows` name columns."""

    label: str
    page: str
    rows: QuerySet[Any]
    title: str
    text: str = ""
    status: str = ""


# The columns of tasks and messages have trigram indexes; the other tables stay small.
SOURCES = (
    Source("Agents", "agent", Agent.objects.all(), "name", "role"),
    Source("Projects", "project", Project.objects.all(), "name", "repo"),
    Source("Tasks", "task", Task.objects.all(), "title", "description", "status"),
    Source("Missions", "mission", Mission.objects.all(), "title", "description", "status"),
    Source("Notes", "note", MEMORIES, "title", "body"),
    Source("Artifacts", "artifact", Artifact.objects.all(), "title"),
    Source("Routines", "routine", Routine.objects.all(), "name"),
    Source("Messages", "message", Message.objects.all(), "author", "text"),
)


def search(text: str, limit: int, only: str = "") -> list[tuple[Source, list[dict[str, Any]]]]:
    """For each source, its newest rows that have every word. `#12` and a commit's hash find their task."""
    words, found = text.split()[:MOST_WORDS], []
    for source in SOURCES:
        if not words or only not in ("", source.page):
            continue
        shown = {"heading": source.title, "state": source.status}
        columns: dict[str, Any] = {name: F(column) for name, column in shown.items() if column}
        columns["excerpt"] = Left(source.text, READ_CHARACTERS) if source.text else Value("")
        if rows := list(_match(source, words).order_by("-pk").values("pk", **columns)[:limit]):
            found.append((source, [row | {"excerpt": _excerpt(row["excerpt"], words)} for row in rows]))
    return found


def _match(source: Source, words: list[str]) -> QuerySet[Any]:
    if source.page == "note":
        return search_notes(" ".join(words))
    columns = [source.text] if source.page == "message" else filter(None, (source.title, source.text))
    lookups = [f"{column}__icontains" for column in columns]
    wanted = Q(*(Q(*((lookup, word) for lookup in lookups), _connector=Q.OR) for word in words))
    if source.page in ("task", "mission") and (number := re.fullmatch(r"#([0-9]{1,18})", words[0])):
        wanted = Q(pk=number[1])
    elif source.page == "task" and re.fullmatch(r"[0-9a-f]{7,64}", words[0]):
        wanted |= Q(merged_commit__startswith=words[0])
    return source.rows.filter(wanted)


def _excerpt(text: str, words: list[str]) -> str:
    text = " ".join(text.split())
    hit = re.search("|".join(map(re.escape, words)), text, re.IGNORECASE)
    start = text.rfind(" ", 0, max(0, hit.start() - 30)) + 1 if hit else 0
    return ("…" if start else "") + text[start : start + EXCERPT]
