"""`missioncontrol mission`"""

from typing import Annotated

import typer

from missioncontrol.cli.client import connect, given
from missioncontrol.cli.inputs import read_text
from missioncontrol.cli.output import Json, Limit, Note, Row, details, moment, money, new_group, report, table
from missioncontrol.cli.tasks import Description, ProjectName

MissionId = Annotated[int, typer.Argument(metavar="ID", min=1, help="The mission's number.")]
Steps = Annotated[
    list[str] | None, typer.Option("--step", "-s", help="Repeat it, in order. Without any, the lead plans.")
]
Cap = Annotated[str | None, typer.Option(metavar="DOLLARS", help="The most that the mission may cost.")]

commands = new_group("Propose, approve and follow work of several steps.")


@commands.command()
def add(
    title: Annotated[str, typer.Argument(help="What to achieve, in one line.")],
    steps: Steps = None,
    description: Description = None,
    project: ProjectName = None,
    parallel: Annotated[bool, typer.Option("--parallel", help="No step waits for another.")] = False,
    max_usd: Cap = None,
    approve: Annotated[bool, typer.Option("--approve", help="Start it at once.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Add it even if it looks like a duplicate.")] = False,
    as_json: Json = False,
) -> None:
    """Propose a mission."""
    api = connect()
    mission = api.post(
        "missions",
        project=api.choose_project(project)["id"],
        title=title,
        description=read_text(description),
        steps=[{"title": step, "depends_on": [] if parallel else None} for step in steps or []],
        max_usd=max_usd,
        approve=approve,
        force=force,
    )
    _report(mission, as_json)


@commands.command("list")
def list_missions(
    project: Annotated[str | None, typer.Option("--project", "-p", help="Name or id.")] = None,
    status: Annotated[str | None, typer.Option(help="Such as proposed, running or failed.")] = None,
    limit: Limit = 30,
    as_json: Json = False,
) -> None:
    """List missions, newest first."""
    api = connect()
    missions = api.rows("missions", limit=limit, project=api.find_id("projects", project), status=status)
    projects = api.names("projects")
    rows = (
        (row["id"], row["status"], projects[row["project"]], _progress(row), money(row["cost_usd"]), row["title"])
        for row in missions
    )
    report(missions, as_json, table(("id", "status", "project", "steps", "cost", "title"), rows, empty="No missions."))


@commands.command()
def show(mission_id: MissionId, as_json: Json = False) -> None:
    """Show a mission with its steps."""
    api = connect()
    mission = api.get(f"missions/{mission_id}")
    fields = {
        f"Mission {mission_id}": mission["title"],
        "Project": api.names("projects")[mission["project"]],
        "Status": mission["status"],
        "Waiting": mission["why_waiting"],
        "Proposed": f"{moment(mission['created_at'])} by {mission['created_by']}",
        "Cost": " of ".join(filter(None, [money(mission["cost_usd"]), money(mission["max_usd"])])),
        "Description": mission["description"],
        "Note": mission["note"],
        "Plan": mission["plan_note"],
    }
    report(mission, as_json, details(fields | {f"Step {step['number']}": _describe(step) for step in mission["steps"]}))


@commands.command()
def edit(
    mission_id: MissionId,
    title: str | None = None,
    description: Description = None,
    max_usd: Cap = None,
    as_json: Json = False,
) -> None:
    """Change a mission, or raise its cap."""
    changes = given(title=title, description=read_text(description), max_usd=max_usd)
    _report(connect().patch(f"missions/{mission_id}", changes), as_json)


@commands.command()
def approve(mission_id: MissionId, note: Note = "", as_json: Json = False) -> None:
    """Start a proposed mission."""
    _report(connect().post(f"missions/{mission_id}/approve", note=note), as_json)


@commands.command()
def reject(mission_id: MissionId, note: Note = "", as_json: Json = False) -> None:
    """Turn a proposal down. Later think cycles are shown the note."""
    _report(connect().post(f"missions/{mission_id}/reject", note=note), as_json)


@commands.command()
def retry(mission_id: MissionId, note: Note = "", as_json: Json = False) -> None:
    """Resume a failed mission by retrying the steps that failed."""
    _report(connect().post(f"missions/{mission_id}/retry", note=note), as_json)


@commands.command()
def cancel(mission_id: MissionId, note: Note = "", as_json: Json = False) -> None:
    """Stop a mission. What has landed stays."""
    _report(connect().post(f"missions/{mission_id}/cancel", note=note), as_json)


@commands.command()
def revert(mission_id: MissionId, note: Note = "", as_json: Json = False) -> None:
    """Undo all that a mission has landed, newest first, and cancel the rest. The note teaches its authors."""
    mission = connect().post(f"missions/{mission_id}/revert", note=note)
    tasks = ", ".join(map(str, mission["reverts"]))
    report(mission, as_json, f"Mission {mission['id']} ({mission['title']}) is being reverted. Its reverts: {tasks}.")


def _report(mission: Row, as_json: bool) -> None:
    if "admin_request" in mission:
        return report(mission, as_json, mission["detail"])
    text = f"Mission {mission['id']} ({mission['title']}) is {mission['status']}. {mission['why_waiting']}"
    report(mission, as_json, text.strip())


def _progress(mission: Row) -> str:
    return f"{sum(step['status'] == 'done' for step in mission['steps'])}/{len(mission['steps'])}"


def _describe(step: Row) -> str:
    notes = [f"after {', '.join(map(str, step['depends_on']))}"] if step["depends_on"] else []
    notes += [f"task {step['task']}: {step['status'].replace('_', ' ')}"] if step["task"] else []
    return "\n".join([step["title"] + (f" ({'; '.join(notes)})" if notes else ""), step["description"]])
