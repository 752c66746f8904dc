"""The `missioncontrol` command. To start quickly, its modules import Django, httpx and rich only inside commands."""

import typer

from missioncontrol.cli import instance, service

main = typer.Typer(
    help="Run a team of AI coding agents on your own git repositories.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
main.command()(instance.up)
main.command()(instance.token)
main.command()(instance.worker)
main.add_typer(service.commands, name="service")
