"""`missioncontrol memory`"""

from pathlib import Path
from typing import Annotated

import typer

from missioncontrol.cli.client import Client, connect, given
from missioncontrol.cli.output import Json, Limit, Row, details, moment, new_group, report, table

MemoryId = Annotated[int, typer.Argument(metavar="ID", min=1, help="The memory's number.")]
AgentName = Annotated[str | None, typer.Option("--agent", "-a", help="Name or id.")]
ProjectName = Annotated[str | None, typer.Option("--project", "-p", help="Name or id.")]
Kind = Annotated[str | None, typer.Option(help="lesson, strategy, fact, preference or decision.")]
Title = Annotated[str | None, typer.Option(help="Default: how the text begins.")]

commands = new_group("See and change what the team remembers.")


@commands.command()
def add(
    text: Annotated[str, typer.Argument(help="What to remember.")],
    kind: Kind = None,
    title: Title = None,
    agent: AgentName = None,
    project: ProjectName = None,
    as_json: Json = False,
) -> None:
    """Save a memory, for every agent in every project unless you name one."""
    api = connect()
    readers = _look_up(api, agent, project)
    memory = api.post("memories", text=text, kind=kind, title=title, **readers)
    report(memory, as_json, f"Memory {memory['id']} is for {_readers(memory)}.")


@commands.command("list")
def list_memories(
    kind: Kind = None,
    agent: AgentName = None,
    project: ProjectName = None,
    search: Annotated[str | None, typer.Option(help="Text in the title or the body.")] = None,
    unattached: Annotated[bool, typer.Option("--unattached", help="Only those for an unknown name.")] = False,
    limit: Limit = 30,
    as_json: Json = False,
) -> None:
    """List memories, newest first."""
    api = connect()
    readers = _look_up(api, agent, project)
    memories = api.rows("memories", limit=limit, kind=kind, q=search, unattached=unattached or None, **readers)
    rows = ((row["id"], row["kind"], _readers(row), row["title"]) for row in memories)
    report(memories, as_json, table(("id", "kind", "for", "title"), rows, empty="No memories."))


@commands.command()
def show(memory_id: MemoryId, as_json: Json = False) -> None:
    """Show one memory."""
    memory = connect().get(f"memories/{memory_id}")
    fields = {
        "Title": memory["title"],
        "Kind": memory["kind"],
        "For": _readers(memory),
        "From": memory["author"] or "you",
        "Saved": moment(memory["created_at"]),
        "File": memory["path"],
    }
    report(memory, as_json, f"{details(fields)}\n\n{memory['text']}")


@commands.command()
def edit(
    memory_id: MemoryId,
    text: Annotated[str | None, typer.Option(help="What to remember instead.")] = None,
    kind: Kind = None,
    title: Title = None,
    agent: AgentName = None,
    project: ProjectName = None,
    as_json: Json = False,
) -> None:
    """Change a memory. An empty --agent or --project means all of them."""
    api = connect()
    readers = _look_up(api, agent, project)
    memory = api.patch(f"memories/{memory_id}", given(text=text, kind=kind, title=title) | readers)
    report(memory, as_json, f"Changed memory {memory_id}, which is for {_readers(memory)}.")


@commands.command()
def remove(memory_id: MemoryId, as_json: Json = False) -> None:
    """Forget a memory. Its file moves to the vault's .trash."""
    connect().delete(f"memories/{memory_id}")
    report({"id": memory_id}, as_json, f"Forgot memory {memory_id}.")


@commands.command()
def recall(
    agent: Annotated[str, typer.Argument(help="The agent's name or id.")],
    topic: Annotated[str, typer.Argument(help="A task's title, say.")] = "",
    project: ProjectName = None,
    as_json: Json = False,
) -> None:
    """Show what an agent would remember when given this topic."""
    api = connect()
    readers = _look_up(api, agent, project)
    lines = api.get("memories/recall", topic=topic, **readers)["lines"]
    report(lines, as_json, "\n".join(lines) or "Nothing.")


@commands.command()
def vault(
    folder: Annotated[str | None, typer.Argument(help="Move it to this folder; empty for the data home.")] = None,
    subfolder: Annotated[str | None, typer.Option(help="The only part of that folder that agents get.")] = None,
    as_json: Json = False,
) -> None:
    """Show where the vault is and which notes are broken, or move it."""
    api = connect()
    if changes := given(vault_folder=folder and str(Path(folder).absolute()), vault_subfolder=subfolder):
        api.patch("policies/memory", changes)
    state = api.get("vault")
    broken = "\n".join(f"{note['path']}: {note['problem']}" for note in state["broken"])
    fields = {name.capitalize(): value or None for name, value in (state | {"broken": broken}).items()}
    report(state, as_json, details(fields))


def _look_up(api: Client, agent: str | None, project: str | None) -> Row:
    return {field: api.find_id(f"{field}s", name) for field, name in given(agent=agent, project=project).items()}


def _readers(memory: Row) -> str:
    agent, project = (
        memory[f"{field}_name"] + (" (unknown)" if memory[f"{field}_name"] and not memory[field] else "")
        for field in ("agent", "project")
    )
    return f"{agent or 'every agent'} in {project or 'every project'}"
