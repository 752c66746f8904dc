"""`missioncontrol case`"""

from typing import Annotated, Any

import typer

from missioncontrol.cli.client import Failed, connect
from missioncontrol.cli.output import Json, Limit, Note, details, moment, new_group, report, table

CaseId = Annotated[int, typer.Argument(metavar="ID", min=1, help="The case's number.")]

commands = new_group("Inspect what failed and crashed runs left behind, and decide on it.")


@commands.command("list")
def list_cases(
    everything: Annotated[bool, typer.Option("--all", help="Also those that are closed.")] = False,
    limit: Limit = 30,
    as_json: Json = False,
) -> None:
    """List open recovery cases, newest first."""
    cases = connect().rows("recovery-cases", limit=limit, status=None if everything else "open")
    rows = (
        (row["id"], row["status"], row["subject"], row["cause"], len(row["partial_files"]), row["error"])
        for row in cases
    )
    report(cases, as_json, table(("id", "status", "about", "cause", "files", "error"), rows, empty="No cases."))


@commands.command()
def show(case_id: CaseId, as_json: Json = False) -> None:
    """Show a case, with the files and the output that its run left."""
    case = connect().get(f"recovery-cases/{case_id}")
    fields = {
        f"Case {case_id}": f"Run {case['run']} on {case['subject'].replace(':', ' ')} {case['cause']}. {case['error']}",
        "Opened": moment(case["created_at"]),
        "Status": f"{case['status']}. {case['resolution']}",
        "Files": "\n".join(case["partial_files"]),
        "Output": case["partial_output"],
    }
    report(case, as_json, details(fields))


@commands.command()
def acknowledge(case_id: CaseId, note: Note = "", as_json: Json = False) -> None:
    """Mark a case as seen. Its task stays as it is."""
    _decide(case_id, "acknowledge", as_json, note=note)


@commands.command()
def reassign(case_id: CaseId, agent: str, note: Note = "", as_json: Json = False) -> None:
    """Give the case's task, with its work so far, to another agent."""
    _decide(case_id, "reassign", as_json, agent=connect().find_id("agents", agent), note=note)


@commands.command()
def attach(case_id: CaseId, task: int, note: Note = "", as_json: Json = False) -> None:
    """Add the case's files and output to another task."""
    _decide(case_id, "attach", as_json, task=task, note=note)


@commands.command()
def keep(
    case_id: CaseId,
    paths: Annotated[list[str] | None, typer.Argument(help="As `case show` lists them.")] = None,
    nothing: Annotated[bool, typer.Option("--nothing", help="Discard all of the case's files.")] = False,
    note: Note = "",
    as_json: Json = False,
) -> None:
    """Keep some of the case's files, discard the rest, and go on with its task."""
    if bool(paths) == nothing:
        raise Failed("Name the files to keep, or give --nothing.")
    _decide(case_id, "keep", as_json, paths=paths or [], note=note)


def _decide(case_id: int, decision: str, as_json: bool, **body: Any) -> None:
    case = connect().post(f"recovery-cases/{case_id}/{decision}", **body)
    report(case, as_json, f"Case {case_id} is {case['status']}. {case['resolution']}".strip())
