"""Turning a backlog into independent tasks."""

import hashlib
from dataclasses import dataclass
from typing import Annotated, Literal

from django.db import transaction
from pydantic import Field

from agents.access.permissions import require_operator
from agents.models import Project
from missioncontrol import limits
from missioncontrol.actor import Actor
from missioncontrol.errors import Invalid
from missioncontrol.validation import Input, Storable
from missions.models import BacklogItem
from missions.tasks.backlog_formats import Item, read_backlog
from missions.tasks.duplicates import title_key
from missions.tasks.factory import FactoryLimits, NewTask, create_task, lock_factory, project_for, recent_work

MAX_NEW_TASKS = 1000


class Backlog(Input):
    project: int
    text: Annotated[str, Field(max_length=5_000_000), Storable]
    commit: bool = Field(False, description="Add the tasks. Without it, the answer is a preview.")


@dataclass
class Entry:
    """What an import does with one item. `task` is the one that it became, or that stands in its way."""

    title: str
    description: str
    tags: list[str]
    outcome: Literal["new", "added", "finished", "imported", "duplicate"] = "new"
    reason: str = ""
    task: int | None = None


def import_backlog(backlog: Backlog, *, by: Actor) -> list[Entry]:
    """All or nothing. Limits on open work do not apply, as the operator's tasks simply queue."""
    require_operator(by, "imports a backlog")
    project, items = project_for(backlog.project, by), read_backlog(backlog.text)
    with transaction.atomic():
        lock_factory(project.pk)
        entries = _judge(items, project)
        new = [(item, entry) for item, entry in zip(items, entries, strict=True) if entry.outcome == "new"]
        if len(new) > MAX_NEW_TASKS:
            raise Invalid(text=f"It has {len(new):,} new items. Import {MAX_NEW_TASKS:,} at a time at most.")
        for item, entry in new if backlog.commit else []:
            fields = {"title": entry.title, "description": entry.description, "tags": entry.tags}
            task = create_task(NewTask(project=project.pk, force=True, **fields), by=by)
            BacklogItem.objects.create(project=project, key=_key_of(item), task=task)
            entry.outcome, entry.task = "added", task.pk
    return entries


def _judge(items: list[Item], project: Project) -> list[Entry]:
    keys = [(_key_of(item), title_key(item.title)) for item in items]
    earlier = BacklogItem.objects.filter(project=project, key__in=[key for key, _ in keys])
    imported = dict(earlier.values_list("key", "task"))
    similar = recent_work(project.tasks.all(), FactoryLimits.current()).filter(title_key__in=[key for _, key in keys])
    twins = dict(similar.values_list("title_key", "pk"))
    entries, listed = [], dict[str, str]()
    for item, (key, likeness) in zip(items, keys, strict=True):
        entry = Entry(item.title, limits.cut(item.description, limits.DESCRIPTION - 100), item.tags)
        if key in imported:
            entry.outcome, entry.task = "imported", imported[key]
            entry.reason = f"It was imported before, as task {entry.task}."
        elif item.done:
            entry.outcome, entry.reason = "finished", "It is marked as finished."
        elif likeness in twins:
            entry.outcome, entry.task, entry.reason = (
                "duplicate",
                twins[likeness],
                f"It duplicates task {twins[likeness]}.",
            )
        elif twin := listed.get(key) or listed.get(likeness):
            entry.outcome, entry.reason = "duplicate", f"It repeats “{twin}” above."
        if not item.done:
            listed.setdefault(key, item.title)
            listed.setdefault(likeness, item.title)
        entries.append(entry)
    return entries


def _key_of(item: Item) -> str:
    return hashlib.sha256(item.identity.casefold().encode()).hexdigest()
