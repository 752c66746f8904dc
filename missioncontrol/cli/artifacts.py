"""`missioncontrol artifact`"""

import base64
import sys
from pathlib import Path
from typing import Annotated

import typer

from missioncontrol.cli.client import Failed, connect
from missioncontrol.cli.output import Json, Limit, Row, new_group, report, say, table
from missioncontrol.cli.tasks import ProjectName

ArtifactId = Annotated[int, typer.Argument(metavar="ID", min=1, help="The artifact's number.")]

commands = new_group("Store reports, logs and other evidence.")


@commands.command()
def add(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="Any file; - reads standard input.")],
    title: Annotated[str | None, typer.Option(help="Default: the file's name.")] = None,
    kind: Annotated[str | None, typer.Option("--type", help="report, log, diff or file.")] = None,
    task: Annotated[int | None, typer.Option(metavar="ID", help="Bind it to this task as evidence.")] = None,
    project: ProjectName = None,
    as_json: Json = False,
) -> None:
    """Store a file."""
    api = connect()
    artifact = api.post(
        "artifacts",
        title=title or Path(file.name).name,
        content=base64.b64encode(file.read()).decode(),
        base64=True,
        type=kind,
        task=task,
        project=None if task else api.choose_project(project)["id"],
    )
    _report(artifact, as_json)


@commands.command()
def bind(artifact_id: ArtifactId, task: Annotated[int, typer.Argument(metavar="TASK")], as_json: Json = False) -> None:
    """Make an artifact evidence for a task, whose next run is shown it."""
    _report(connect().post("artifacts", artifact=artifact_id, task=task), as_json)


@commands.command("list")
def list_artifacts(
    project: Annotated[str | None, typer.Option("--project", "-p", help="Name or id.")] = None,
    task: Annotated[int | None, typer.Option(metavar="ID", help="Only this task's.")] = None,
    limit: Limit = 30,
    as_json: Json = False,
) -> None:
    """List artifacts, newest first."""
    api = connect()
    artifacts = api.rows("artifacts", limit=limit, project=api.find_id("projects", project), task=task)
    rows = ([row[name] for name in ("id", "type", "size", "created_by", "evidence_for", "title")] for row in artifacts)
    report(artifacts, as_json, table(("id", "type", "bytes", "from", "tasks", "title"), rows, empty="No artifacts."))


@commands.command()
def show(artifact_id: ArtifactId, as_json: Json = False) -> None:
    """Print an artifact's content, byte for byte unless that goes to a terminal. --json gives its origin instead."""
    api = connect()
    artifact = api.get(f"artifacts/{artifact_id}")
    if as_json:
        return report(artifact, as_json, "")
    with api.open("GET", f"artifacts/{artifact_id}/content") as response:
        data = response.read()
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(data)
    elif artifact["is_text"]:
        say(data.decode())
    else:
        raise Failed(f"Artifact {artifact_id} is not text. Redirect it to a file.")


def _report(artifact: Row, as_json: bool) -> None:
    if "admin_request" in artifact:
        return report(artifact, as_json, artifact["detail"])
    bound = "".join(f" It is evidence for task {task}." for task in artifact["evidence_for"])
    report(artifact, as_json, f"Artifact {artifact['id']} is {artifact['title']}.{bound}")
