"""`missioncontrol request`"""

from typing import Annotated

import typer

from missioncontrol.cli.client import connect
from missioncontrol.cli.output import Json, Limit, Note, details, new_group, report

RequestId = Annotated[int, typer.Argument(metavar="ID", min=1)]

commands = new_group("Decide what agents had to ask for.")


@commands.command("list")
def list_requests(
    decided: Annotated[bool, typer.Option("--all", help="Also those that are decided.")] = False,
    limit: Limit = 30,
    as_json: Json = False,
) -> None:
    """List the pending requests, with all the arguments that approval would use."""
    api = connect()
    requests, agents = (
        api.rows("admin-requests", limit=limit, status=None if decided else "pending"),
        api.names("agents"),
    )
    described = (
        details(
            {
                f"Request {row['id']}": f"{agents[row['agent']]} asks to {row['operation']} ({row['status']})",
                "Arguments": row["arguments"],
                "Result": row["result"],
            }
        )
        for row in requests
    )
    report(requests, as_json, "\n\n".join(described) or "No requests.")


@commands.command()
def approve(request_id: RequestId, note: Note = "", as_json: Json = False) -> None:
    """Carry a request out, as its agent."""
    request = connect().post(f"admin-requests/{request_id}/approve", note=note)
    report(request, as_json, f"Approved request {request_id}. {request['result']}")


@commands.command()
def reject(request_id: RequestId, note: Note = "", as_json: Json = False) -> None:
    """Turn a request down."""
    report(connect().post(f"admin-requests/{request_id}/reject", note=note), as_json, f"Rejected request {request_id}.")
