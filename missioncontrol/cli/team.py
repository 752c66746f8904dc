"""`missioncontrol team`"""

from typing import Annotated

import typer

from missioncontrol.cli.client import connect
from missioncontrol.cli.inputs import read_file
from missioncontrol.cli.output import Json, Row, details, new_group, report

commands = new_group("Hire the starter team, or keep your own in a file.")


@commands.command()
def starter(
    project: Annotated[
        str | None, typer.Option("--project", "-p", help="Name or id. Default: this folder's project, or the only one.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Hire the starter team onto a project. Agents that you have edited keep your edits."""
    api = connect()
    chosen = api.choose_project(project)["id"] if project or api.rows("projects", limit=1) else None
    outcome = api.post("team/starter", project=chosen)
    report(outcome, as_json, _describe(outcome))


@commands.command()
def export(as_json: Json = False) -> None:
    """Print the team as YAML, without secrets."""
    team = connect().get("team")
    report(team, as_json, team["file"].removesuffix("\n"))


@commands.command("import")
def import_file(
    file: Annotated[typer.FileText, typer.Argument(encoding="utf-8-sig", help="A team file; - reads standard input.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")] = False,
    skip_missing_projects: Annotated[
        bool, typer.Option("--skip-missing-projects", help="Leave out projects that are not registered here.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Create or change agents by name, all or none. A team file can give agents commands to run, so read it first."""
    text = read_file(file)
    outcome = connect().post("team/import", file=text, dry_run=dry_run, skip_missing_projects=skip_missing_projects)
    report(outcome, as_json, _describe(outcome) + "\nThis was a dry run, so nothing has changed." * dry_run)


def _describe(outcome: Row) -> str:
    return details({name.replace("_", " ").capitalize(): names for name, names in outcome.items()}) or "No agents."
