from dataclasses import asdict

from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents.finding import find_project
from agents.starter import hire_starter_team
from agents.team_files import export_team, import_team, read_team
from missioncontrol.rest.resources import actor_of
from missioncontrol.validation import Input, parse

OUTCOME = dict[str, list[str]]


class TeamFile(Input):
    file: str = Field(max_length=2_000_000, description="The team file's text.")


class TeamImport(TeamFile):
    skip_missing_projects: bool = False
    dry_run: bool = False


class Hiring(Input):
    project: int | None = None


@extend_schema(responses=TeamFile)
@api_view(["GET"])
def export(request: Request) -> Response:
    """The whole team as YAML, without secrets."""
    return Response({"file": export_team()})


@extend_schema(request=TeamImport, responses=OUTCOME)
@api_view(["POST"])
def take_in(request: Request) -> Response:
    """Create or change agents by name, all or none. Answers with the names `created`, `changed` and `unchanged`."""
    given = parse(TeamImport, request.data)
    options = given.model_dump(exclude={"file"})
    return Response(asdict(import_team(read_team(given.file), **options, by=actor_of(request))))


@extend_schema(request=Hiring, responses=OUTCOME)
@api_view(["POST"])
def hire_starters(request: Request) -> Response:
    """Hire whoever is missing from the starter team, and put them all on the project."""
    project = find_project(parse(Hiring, request.data).project)
    return Response(asdict(hire_starter_team(project, by=actor_of(request))))
