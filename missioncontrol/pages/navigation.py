"""The sections of the dashboard."""

from dataclasses import dataclass
from functools import cache

from django.urls import reverse

from missioncontrol.templatetags.flower import flower_url

# URL name, label, icon, shortcut, and other paths that belong to the section.
SECTIONS: list[tuple[str, list[tuple[str, str, str, str, tuple[str, ...]]]]] = [
    ("", [
        ("search", "Search", "search", "/", ()),
        ("overview", "Overview", "layout-dashboard", "g o", ()),
        ("inbox", "Inbox", "inbox", "g i", ("/recovery-cases",)),
        ("recap", "Recap", "sunrise", "g r", ()),
        ("briefings", "Briefings", "newspaper", "", ()),
    ]),
    ("Work", [
        ("missions", "Missions", "flag", "g m", ()),
        ("tasks", "Tasks", "square-kanban", "g t", ("/runs",)),
        ("chat", "Chat", "messages-square", "g c", ("/conversations", "/messages")),
        ("routines", "Routines", "repeat", "", ()),
        ("artifacts", "Artifacts", "file-text", "", ()),
    ]),
    ("Organisation", [
        ("team", "Team", "users", "g e", ("/agents",)),
        ("projects", "Projects", "folder-git-2", "g p", ()),
        ("vault", "Vault", "book-open", "g v", ()),
    ]),
    ("System", [
        ("costs", "Costs", "chart-column", "", ()),
        ("activity", "Activity", "activity", "g a", ()),
        ("settings", "Settings", "settings", "g s", ()),
        ("admin:index", "Admin", "database", "", ()),
    ]),
]  # fmt: skip


@dataclass(frozen=True)
class Entry:
    url: str
    label: str
    icon: str
    key: str = ""
    also: tuple[str, ...] = ()

    def holds(self, path: str) -> bool:
        return any(path == start or path.startswith(f"{start}/") for start in (self.url, *self.also))


def list_sections() -> dict[str, list[Entry]]:
    groups = _resolve_sections()
    if flower := flower_url():
        return groups | {"System": [*groups["System"], Entry(flower, "Flower", "flower")]}
    return groups


@cache
def _resolve_sections() -> dict[str, list[Entry]]:
    return {heading: [Entry(reverse(row[0]), *row[1:]) for row in rows] for heading, rows in SECTIONS}
