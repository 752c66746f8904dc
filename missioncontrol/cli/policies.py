"""`missioncontrol policy`"""

import textwrap
from typing import Annotated
from urllib.parse import quote

import typer

from missioncontrol.cli.client import connect
from missioncontrol.cli.inputs import read_settings
from missioncontrol.cli.output import Json, Row, details, new_group, report

commands = new_group("Read and change caps, permissions and other settings.")


@commands.command()
def show(
    name: Annotated[str | None, typer.Argument(help="Such as execution_limits. Default: all.")] = None,
    as_json: Json = False,
) -> None:
    """Show the values in force."""
    shown = connect().get(f"policies/{quote(name, safe='')}" if name else "policies")
    policies = {name: shown} if name else shown
    report(shown, as_json, "\n\n".join(_describe(*policy) for policy in sorted(policies.items())))


@commands.command("set")
def change(
    name: Annotated[str, typer.Argument(help="Such as execution_limits.")],
    settings: Annotated[list[str], typer.Argument(metavar="FIELD=VALUE...", help="null restores a default.")],
    as_json: Json = False,
) -> None:
    """Change values of a policy. They apply at once."""
    changes = read_settings(settings)
    policy = connect().patch(f"policies/{quote(name, safe='')}", changes)
    report(policy, as_json, _describe(name, {field: policy[field] for field in changes}))


def _describe(name: str, values: Row) -> str:
    fields = {field: "none" if value in (None, "", [], {}) else value for field, value in values.items()}
    return f"{name}\n{textwrap.indent(details(fields), '  ')}"
