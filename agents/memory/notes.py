"""Saving, changing and forgetting notes. They go into PostgreSQL, and the vault follows."""

import re
import textwrap
from itertools import count
from pathlib import PurePosixPath
from typing import Annotated

from django.contrib.postgres.search import SearchQuery
from django.db import transaction
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Lower

from agents.access.permissions import Permission, require, require_operator
from agents.finding import find_agent, find_project
from agents.memory.markdown import compose_text, fingerprint_of, safe_name
from agents.models import Agent, Memory, Project
from agents.redaction import Redactor
from missioncontrol import limits
from missioncontrol.actor import SYSTEM, Actor
from missioncontrol.database import lock_until_commit
from missioncontrol.errors import Forbidden, Invalid
from missioncontrol.queue import enqueue_on_commit
from missioncontrol.validation import AnyCase, Input, Text, Title
from notifications.events import record_event
from notifications.kinds import Kind

FOLDERS: dict[str, str] = {Memory.Kind.DECISION: "Decisions", Memory.Kind.MISSION: "Missions"}
MEMORIES = Memory.objects.filter(forgotten=False).defer("words")


class MemoryFields(Input):
    """Without an agent it is for every agent, and without a project for every project."""

    kind: Annotated[Memory.Kind, AnyCase] = Memory.Kind.FACT
    title: Title | None = None
    text: Text = ""
    agent: int | None = None
    project: int | None = None


def link_to(target: Memory | Agent | Project) -> str:
    """A wiki link, for the body of a note."""
    if isinstance(target, Memory):
        return f"[[{target.path.removesuffix('.md')}|{safe_name(target.title)}]]"
    return f"[[{safe_name(target.name)}]]"


def search_notes(text: str) -> QuerySet[Memory]:
    """The notes that have every word, in any of its forms."""
    return MEMORIES.filter(words=SearchQuery(re.sub(r"[\W_]", " ", text), config="english"))


def find_note(key: str) -> Memory | None:
    return MEMORIES.filter(key=key).first()


@transaction.atomic
def write_note(
    kind: str,
    title: str,
    body: str,
    project: Project | None = None,
    key: str = "",
    *,
    agent: Agent | None = None,
    by: Actor = SYSTEM,
) -> Memory:
    """Save a note, with secrets redacted. The caller has checked that `by` may.

    Writing a `key` again updates its note, unless the operator has edited that. Without a key, a note that already
    says the same to the same readers is returned instead.
    """
    title, body = _clean(title, body)
    lock_until_commit(f"memory:{key or fingerprint_of(body)}")
    if key:
        memory = MEMORIES.select_for_update().filter(key=key).first()
    else:
        memory = _find_duplicate(kind, title, body, agent, project)
    if memory and (not key or memory.edited or (memory.title, memory.body) == (title, body)):
        return memory
    if memory is None:
        path = free_path(f"{FOLDERS.get(kind, 'Memories')}/{safe_name(title)}.md")
        memory = Memory(kind=kind, key=key, path=path, author="" if by.kind == "operator" else by.name)
        _address(memory, agent=agent, project=project)
    memory.title, memory.body = title, body
    save_for_vault(memory)
    record_event(Kind.MEMORY_SAVED, f"Noted {memory}.", about=memory, by=by, memory=memory.pk)
    return memory


def _find_duplicate(kind: str, title: str, body: str, agent: Agent | None, project: Project | None) -> Memory | None:
    same = MEMORIES.filter(
        Q(agent_name="") | Q(agent=agent.pk if agent else 0),
        Q(project_name="") | Q(project=project.pk if project else 0),
        fingerprint=fingerprint_of(body),
    )
    if kind in FOLDERS:  # Two decisions may well have one reason.
        return same.filter(kind=kind, title__iexact=title).first()
    # Only a preference is recalled whatever the topic, so nothing else stands in for one.
    return (same.filter(kind=kind) if kind == Memory.Kind.PREFERENCE else same).first()


def add_memory(fields: MemoryFields, *, by: Actor) -> Memory:
    require(by, Permission.RECORD_DECISION if fields.kind in FOLDERS else Permission.REMEMBER)
    agent, project = find_agent(fields.agent, "agent"), find_project(fields.project)
    if by.agent_id and project and not by.granted and not project.agents.filter(pk=by.agent_id).exists():
        raise Forbidden(f"{by} is not on the project {project}.")
    return write_note(fields.kind, fields.title or "", fields.text, project, agent=agent, by=by)


@transaction.atomic
def edit_memory(memory_id: int, changes: MemoryFields, *, by: Actor) -> Memory:
    """Only the fields that are given change. The file keeps its name, so that links to it hold."""
    require_operator(by, "edits memories")
    memory, given = MEMORIES.select_for_update().get(pk=memory_id), changes.model_dump(exclude_unset=True)
    memory.kind, memory.edited = given.get("kind", memory.kind), True
    memory.title, memory.body = _clean(given.get("title", memory.title) or "", given.get("text", memory.body))
    if "agent" in given:
        _address(memory, agent=find_agent(changes.agent, "agent"))
    if "project" in given:
        _address(memory, project=find_project(changes.project))
    save_for_vault(memory)
    record_event(Kind.MEMORY_SAVED, f"Changed the note {memory}.", about=memory, by=by, memory=memory.pk)
    return memory


@transaction.atomic
def forget_memory(memory_id: int, *, by: Actor) -> None:
    require_operator(by, "removes memories")
    memory = MEMORIES.select_for_update().get(pk=memory_id)
    memory.forgotten, memory.pending, memory.key = True, True, ""
    memory.save()
    record_event(Kind.REMOVED, f"Removed the note {memory}.", about=memory, by=by)
    request_sync()


def reattach_notes(owner: Agent | Project) -> None:
    """Give a saved agent or project the notes that name it, and put its present name in those that it has."""
    field = str(owner._meta.model_name)
    MEMORIES.filter(**{field: None, f"{field}_name__iexact": owner.name}).update(**{field: owner})
    renamed = MEMORIES.filter(**{field: owner}).exclude(**{f"{field}_name__iexact": owner.name})
    for memory in renamed.select_for_update().order_by("pk"):
        _address(memory, **{field: owner})
        save_for_vault(memory)


def save_for_vault(memory: Memory) -> None:
    memory.markdown, memory.fingerprint, memory.pending = compose_text(memory), fingerprint_of(memory.body), True
    memory.save()
    request_sync()


def request_sync() -> None:
    enqueue_on_commit("agents.jobs.sync_vault", True)


def free_path(wanted: str) -> str:
    """`wanted`, or that with a number if a note has it. Letter case does not count, as on macOS and Windows."""
    path = PurePosixPath(wanted)
    notes = Memory.objects.alias(lowered=Lower("path"))
    for number in count(1):
        candidate = wanted if number == 1 else str(path.with_stem(f"{path.stem} {number}"))
        taken = notes.filter(lowered=Lower(Value(candidate)))
        if not taken.exists():
            lock_until_commit(f"note:{candidate.lower()}")
            if not taken.exists():
                break
    return candidate


def _clean(title: str, body: str) -> tuple[str, str]:
    redact = Redactor.of_instance()
    body = limits.cut("\n".join(redact(body.replace("\0", "")).strip().splitlines()), limits.DESCRIPTION)
    if not body:
        raise Invalid(text="Say what to remember.")
    title = " ".join(redact(title.replace("\0", "")).split())[: limits.TITLE]
    return title or safe_name(textwrap.wrap(body[:200], 70)[0]), body


def _address(memory: Memory, **owners: Agent | Project | None) -> None:
    for field, owner in owners.items():
        setattr(memory, field, owner)
        setattr(memory, f"{field}_name", owner.name if owner else "")
