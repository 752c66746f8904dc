"""How agents save memories and decisions."""

from typing import Annotated, Literal

from django.db.models import Q
from django.db.models.functions import Left
from pydantic import Field

from agents.access.operations import Done, operation
from agents.access.permissions import Permission, projects_within_reach
from agents.memory.notes import MEMORIES, MemoryFields, add_memory
from agents.models import Memory, Run
from missioncontrol.actor import Actor
from missioncontrol.errors import Invalid
from missioncontrol.validation import AnyCase, Input, Storable, Text, Title


class Remembrance(Input):
    text: Annotated[str, Field(max_length=2000), Storable]
    kind: Annotated[Literal["lesson", "strategy", "fact", "preference"], AnyCase] = "lesson"
    scope: Annotated[Literal["me", "project", "team"], AnyCase] | None = None
    project: int | None = None


class Decision(Input):
    title: Title
    text: Text = Field(description="What was decided, and why.")
    project: int | None = None


class MemorySearch(Input):
    words: Title


@operation("remember", permission=Permission.REMEMBER, offered_in=[Run.Kind.EXECUTION, Run.Kind.THINK, Run.Kind.CHAT])
def remember(arguments: Remembrance, by: Actor) -> Done:
    """Save one lasting insight for later runs, by default for this project."""
    project = _project_meant(arguments.project, by)
    scope = arguments.scope or ("project" if project else "me" if by.is_agent else "team")
    if scope == "project" and project is None:
        raise Invalid(project="Say which project it is for.")
    if scope == "me" and not by.is_agent:
        raise Invalid(scope="Only an agent has memories of its own.")
    fields = MemoryFields(
        kind=Memory.Kind(arguments.kind),
        text=arguments.text,
        agent=by.agent_id if scope == "me" else None,
        project=project if scope == "project" else arguments.project,
    )
    memory = add_memory(fields, by=by)
    return Done(f"Remembered as {memory}.", memory)


@operation("record_decision", permission=Permission.RECORD_DECISION, offered_in=[Run.Kind.CHAT])
def record_decision(arguments: Decision, by: Actor) -> Done:
    """Record an agreed decision as a lasting note. The project defaults to the current one."""
    project = _project_meant(arguments.project, by)
    fields = MemoryFields(kind=Memory.Kind.DECISION, title=arguments.title, text=arguments.text, project=project)
    memory = add_memory(fields, by=by)
    return Done(f"Recorded the decision {memory}.", memory)


@operation("search_memories", permission=None, offered_in=[Run.Kind.CHAT])
def search_memories(arguments: MemorySearch, by: Actor) -> Done:
    """Find the memories and decisions that hold all of some words, newest first."""
    notes = MEMORIES.all()
    if by.is_agent:
        projects = projects_within_reach(by.agent_id)
        notes = notes.filter(Q(agent_name="") | Q(agent=by.agent_id), Q(project_name="") | Q(project__in=projects))
    for wanted in arguments.words.split():
        notes = notes.filter(Q(title__icontains=wanted) | Q(body__icontains=wanted))
    found = notes.order_by("-created_at").values("id", "kind", "title", "project", "author", text=Left("body", 1000))
    return Done.showing(list(found[:15]))


def _project_meant(named: int | None, by: Actor) -> int | None:
    if named is not None:
        return named
    return Run.objects.filter(pk=by.run_id or 0).values_list("project", flat=True).first()
