"""`missioncontrol agent`"""

from typing import Annotated

import typer

from missioncontrol.cli.client import Client, connect, given
from missioncontrol.cli.inputs import Name, Settings, read_secret, read_settings
from missioncontrol.cli.output import Json, Row, details, money, new_group, report, table

Role = Annotated[str | None, typer.Option(help="Such as builder or reviewer.")]
Identity = Annotated[str | None, typer.Option(help="Who it is and how it works.")]
Projects = Annotated[
    list[str] | None, typer.Option("--project", "-p", metavar="NAME", help="Name each of its projects.")
]
Runtime = Annotated[str | None, typer.Option(help="builtin, command, claude_code, codex or acp.")]
Provider = Annotated[str | None, typer.Option(help="Name or id; empty for the oldest one.")]
Model = Annotated[str | None, typer.Option(help="An id, or opus, sonnet or haiku.")]
Command = Annotated[str | None, typer.Option(help="The program that does its work.")]
Manager = Annotated[str | None, typer.Option(help="Its manager's name or id; empty for none.")]
Credential = Annotated[
    bool, typer.Option("--credential", help="Read a subscription's token from a prompt or standard input.")
]

commands = new_group("Hire and change agents.")


@commands.command()
def add(
    name: str,
    role: Role = None,
    identity: Identity = None,
    projects: Projects = None,
    runtime: Runtime = None,
    provider: Provider = None,
    model: Model = None,
    command: Command = None,
    reports_to: Manager = None,
    credential: Credential = False,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Add an agent. With --command and no --runtime, the runtime is `command`."""
    api = connect()
    runtime = runtime or ("command" if command else None)
    fields = given(name=name, role=role, identity=identity, runtime=runtime, model=model, command=command)
    fields |= _look_up(api, projects, provider, reports_to, credential) | read_settings(settings)
    agent = api.post("agents", **fields)
    hint = "" if agent["projects"] else f" Give it a project with `missioncontrol agent edit {agent['id']} -p NAME`."
    report(agent, as_json, f"Added {agent['name']}.{hint}")


@commands.command("list")
def list_agents(as_json: Json = False) -> None:
    """List the agents."""
    api = connect()
    agents, projects = api.rows("agents"), api.names("projects")
    columns = ("id", "name", "role", "runtime", "model")
    rows = (
        [*(agent[column] for column in columns), [projects[each] for each in agent["projects"]], agent["paused_reason"]]
        for agent in agents
    )
    report(agents, as_json, table((*columns, "projects", "paused"), rows, empty="No agents."))


@commands.command()
def show(name: Name, as_json: Json = False) -> None:
    """Show an agent."""
    api = connect()
    agent, projects, providers = api.find("agents", name), api.names("projects"), api.names("providers")
    shown = {
        "projects": [projects[each] for each in agent["projects"]],
        "provider": providers[agent["provider"]],
        "fallback_provider": providers[agent["fallback_provider"]],
        "reports_to": api.names("agents")[agent["reports_to"]],
        "max_daily_usd": money(agent["max_daily_usd"]),
    }
    report(agent, as_json, details(agent | shown))


@commands.command()
def edit(
    name: Name,
    role: Role = None,
    identity: Identity = None,
    projects: Projects = None,
    runtime: Runtime = None,
    provider: Provider = None,
    model: Model = None,
    command: Command = None,
    reports_to: Manager = None,
    credential: Credential = False,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Change an agent, which also ends its pause."""
    api = connect()
    changes = given(role=role, identity=identity, runtime=runtime, model=model, command=command)
    changes |= _look_up(api, projects, provider, reports_to, credential) | read_settings(settings)
    agent = api.patch(f"agents/{api.find_id('agents', name)}", changes)
    report(agent, as_json, f"Changed {agent['name']}.")


@commands.command()
def think(
    name: Name,
    project: Annotated[str | None, typer.Option("--project", "-p", help="Default: each of its projects.")] = None,
    as_json: Json = False,
) -> None:
    """Have an agent look over its projects now, and propose missions."""
    api = connect()
    agent, projects = api.find("agents", name), api.names("projects")
    thoughts = api.post(f"agents/{agent['id']}/think", project=api.find_id("projects", project))["results"]
    about = ", ".join(projects[thought["project"]] for thought in thoughts)
    report(
        thoughts, as_json, f"{agent['name']} will think about {about}. `missioncontrol mission list` shows proposals."
    )


@commands.command()
def token(name: Name, as_json: Json = False) -> None:
    """Print a new, lasting API token that acts as this agent. It is shown only once."""
    api = connect()
    issued = api.post(f"agents/{api.find_id('agents', name)}/tokens")
    report(issued, as_json, issued["token"])


@commands.command()
def remove(name: Name, as_json: Json = False) -> None:
    """Remove an agent that has never run. Retire any other with `edit --set worker_enabled=false`."""
    api = connect()
    agent = api.find("agents", name)
    api.delete(f"agents/{agent['id']}")
    report(agent, as_json, f"Removed {agent['name']}.")


def _look_up(api: Client, projects: list[str] | None, provider: str | None, manager: str | None, secret: bool) -> Row:
    fields: Row = {"credential": read_secret("Credential")} if secret else {}
    if projects:
        fields["projects"] = [api.find_id("projects", project) for project in projects if project]
    if provider is not None:
        fields["provider"] = api.find_id("providers", provider)
    if manager is not None:
        fields["reports_to"] = api.find_id("agents", manager)
    return fields
