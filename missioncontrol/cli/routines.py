"""`missioncontrol routine`"""

from typing import Annotated

import typer

from missioncontrol.cli.client import connect, given
from missioncontrol.cli.inputs import Name, read_settings, read_text
from missioncontrol.cli.missions import Steps
from missioncontrol.cli.output import Json, Row, details, moment, new_group, report, table
from missioncontrol.cli.tasks import Description, ProjectName

CRON = "Five cron fields in your time zone, such as '30 7 * * mon-fri', or @daily."
Arguments = Annotated[
    list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="An argument of the operation. Repeatable.")
]

commands = new_group("Create tasks or missions on a schedule.")


@commands.command()
def add(
    title: Annotated[str, typer.Argument(help="Its name, and the title of each task or mission.")],
    cron: Annotated[str, typer.Option(help=CRON)],
    description: Description = None,
    project: ProjectName = None,
    steps: Steps = None,
    mission: Annotated[bool, typer.Option("--mission", help="Propose a mission, as --step also does.")] = False,
    operation: Annotated[str | None, typer.Option(help="Any other operation, with its arguments from --set.")] = None,
    settings: Arguments = None,
    as_json: Json = False,
) -> None:
    """Add a routine."""
    api = connect()
    arguments = given(description=read_text(description), steps=steps, project=api.find_id("projects", project))
    if operation is None:
        operation = "propose_mission" if mission or steps else "create_task"
        arguments |= {"title": title, "project": api.choose_project(project)["id"]}
    arguments |= read_settings(settings)
    _report(api.post("routines", name=title, cron=cron, operation=operation, arguments=arguments), as_json)


@commands.command("list")
def list_routines(as_json: Json = False) -> None:
    """List routines."""
    routines = connect().rows("routines")
    rows = (
        (row["id"], row["name"], row["cron"], moment(row["next_run_at"]) or "off", row["last_result"])
        for row in routines
    )
    report(routines, as_json, table(("id", "name", "schedule", "next", "last"), rows, empty="No routines."))


@commands.command()
def edit(
    name: Name,
    cron: Annotated[str | None, typer.Option(help=CRON)] = None,
    enabled: Annotated[bool | None, typer.Option("--on/--off", help="Switch it on or off.")] = None,
    settings: Arguments = None,
    as_json: Json = False,
) -> None:
    """Change a routine."""
    api = connect()
    routine = api.find("routines", name)
    arguments = routine["arguments"] | read_settings(settings) if settings else None
    _report(api.patch(f"routines/{routine['id']}", given(cron=cron, enabled=enabled, arguments=arguments)), as_json)


@commands.command()
def run(name: Name, as_json: Json = False) -> None:
    """Run a routine now. Its schedule stays as it is."""
    api = connect()
    routine = api.post(f"routines/{api.find_id('routines', name)}/run")
    report(routine, as_json, routine["last_result"])


@commands.command()
def remove(name: Name, as_json: Json = False) -> None:
    """Remove a routine. What it has created stays."""
    api = connect()
    routine = api.find("routines", name)
    api.delete(f"routines/{routine['id']}")
    report(routine, as_json, f"Removed {routine['name']}.")


def _report(routine: Row, as_json: bool) -> None:
    fields = {
        f"Routine {routine['id']}": routine["name"],
        "Schedule": routine["cron"],
        "Next": moment(routine["next_run_at"]) or "never, as it is off",
        routine["operation"]: routine["arguments"],
    }
    report(routine, as_json, details(fields))
