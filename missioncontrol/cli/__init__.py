"""The `missioncontrol` command. To start quickly, it loads only the module of the command that is called."""

from collections import UserDict
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

# Each is `module.attribute` in this package: a group from `output.new_group`, or a function for a plain command.
COMMANDS = {
    "up": "instance.up",
    "demo": "demo.demo",
    "login": "control.login",
    "status": "control.status",
    "doctor": "control.doctor",
    "stop": "control.stop",
    "resume": "control.resume",
    "project": "projects.commands",
    "task": "tasks.commands",
    "mission": "missions.commands",
    "routine": "routines.commands",
    "artifact": "artifacts.commands",
    "agent": "agents.commands",
    "provider": "providers.commands",
    "policy": "policies.commands",
    "request": "admin_requests.commands",
    "chat": "chat.chat",
    "why": "story.why",
    "case": "cases.commands",
    "backup": "backups.backup",
    "restore": "backups.restore",
    "mcp": "mcp.serve",
    "team": "team.commands",
    "memory": "memories.commands",
    "telegram": "telegram.commands",
    "token": "instance.token",
    "worker": "instance.worker",
    "service": "service.commands",
}


class _Commands(UserDict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        module, attribute = self.data[name].rsplit(".", 1)
        defined = getattr(import_module(f"{__name__}.{module}"), attribute)
        holder = typer.Typer(rich_markup_mode=None)
        if isinstance(defined, typer.Typer):
            holder.add_typer(defined, name=name)
        else:
            holder.command(name)(defined)
        return typer.main.get_group(holder).commands[name]


class _LazyGroup(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = _Commands(COMMANDS)


main = typer.Typer(
    cls=_LazyGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(version("missioncontrol"))
        raise typer.Exit


@main.callback()
def _introduce(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Run a team of AI coding agents on your own git repositories."""
