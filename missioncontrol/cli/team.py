"""`missioncontrol team`"""

from datetime import timedelta
from typing import Annotated

import typer

from missioncontrol.cli.client import connect, given
from missioncontrol.cli.inputs import read_file
from missioncontrol.cli.output import Json, Row, details, money, new_group, report, table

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


@commands.command()
def scorecards(
    days: Annotated[int, typer.Option(min=1, help="Count the tasks that ended in this many days.")] = 30,
    project: Annotated[str | None, typer.Option("--project", "-p", help="Name or id. Default: all.")] = None,
    as_json: Json = False,
) -> None:
    """Compare agents and models by cost, first-attempt success, rejections, reverts and time to land."""
    api = connect()
    cards = api.get("scorecards", days=days, **given(project=api.find_id("projects", project)))["results"]
    headings = ("agent", "model", "landed", "failed", "cost each", "first try", "rejected", "reverted", "time to land")
    report(cards, as_json, table(headings, map(_score, cards), empty="No code task has ended in that time."))


def _score(card: Row) -> list[object]:
    success, seconds = card["first_attempt_success"], card["median_seconds_to_land"]
    return [
        *(card[name] for name in ("agent_name", "model", "landed", "failed")),
        "unpriced" if card["unpriced"] else money(card["cost_per_landed_usd"]),
        None if success is None else f"{success:.0%}",
        *(card[name] for name in ("review_rejections", "reverts")),
        None if seconds is None else timedelta(seconds=round(seconds)),
    ]


def _describe(outcome: Row) -> str:
    return details({name.replace("_", " ").capitalize(): names for name, names in outcome.items()}) or "No agents."
