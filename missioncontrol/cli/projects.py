"""`missioncontrol project`"""

import os
import time
from pathlib import Path
from typing import Annotated

import typer

from missioncontrol.cli.client import Client, Failed, connect, given
from missioncontrol.cli.following import INTERRUPTED, pause_since
from missioncontrol.cli.inputs import Name, Settings, read_settings
from missioncontrol.cli.output import Json, Row, details, money, new_group, report, say, table

Chosen = Annotated[
    str | None, typer.Argument(metavar="[NAME]", help="Default: this folder's project, or the only one.")
]
Branch = Annotated[str | None, typer.Option(help="The branch that landing moves.")]
Setup = Annotated[str | None, typer.Option(metavar="COMMAND", help="Installs dependencies; empty for none.")]
Check = Annotated[str | None, typer.Option(metavar="COMMAND", help="Must pass before work lands; empty for none.")]
Review = Annotated[str | None, typer.Option(help="Who approves work: agent, human, both or none.")]
Reviewer = Annotated[str | None, typer.Option(help="The agent that reviews; empty for any but the author.")]
Secrets = Annotated[
    list[str] | None,
    typer.Option("--secret", metavar="VARIABLE", help="Give commands this variable of yours. Name all that it needs."),
]
Landing = Annotated[str | None, typer.Option(help="How work lands: merge, branch or pull_request.")]
Integration = Annotated[str | None, typer.Option(metavar="BRANCH", help="Land here, and promote it; empty for none.")]
Token = Annotated[
    str | None, typer.Option("--github-token", metavar="VARIABLE", help="The variable of yours that holds the token.")
]
Wait = Annotated[bool, typer.Option(help="Wait for the dry run, and exit with 1 if it fails.")]

commands = new_group("Register and change repositories.")


@commands.command()
def add(
    repo: Annotated[str, typer.Argument(metavar="PATH|URL")],
    name: str | None = None,
    branch: Branch = None,
    setup: Setup = None,
    check: Check = None,
    review: Review = None,
    reviewer: Reviewer = None,
    secrets: Secrets = None,
    landing: Landing = None,
    integration_branch: Integration = None,
    token: Token = None,
    settings: Settings = None,
    staff: Annotated[bool, typer.Option(help="See that it has an author and a reviewer.")] = True,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Register a repository, and try its set-up and check before any money is spent."""
    api = connect()
    survey = api.post("projects/survey", repo=_locate(repo), branch=branch)
    remote = survey.pop("remote")
    chosen = _gather(api, setup, check, review, reviewer, secrets, landing, integration_branch, token, settings)
    project = api.post("projects", **survey | given(name=name) | chosen)
    if staff:
        api.post(f"projects/{project['id']}/staff")
    team = api.rows("agents", projects=project["id"])
    fields = {
        "Set-up": _describe_command(project["setup_command"], "none", "--setup" if setup is None else ""),
        "Check": _describe_command(
            project["check_command"], "none: work lands unchecked", "--check" if check is None else ""
        ),
        "Review": project["review"],
        "Agents": sorted(agent["name"] for agent in team) or "none",
    }
    effect = _describe_landing(project, remote)
    say(f"Registered {project['name']}. Landing a task {effect}.\n{details(fields)}", err=as_json)
    if any(agent["runtime"] == "builtin" for agent in team) and not api.rows("providers"):
        advice = "Add one with `missioncontrol provider add`, or set ANTHROPIC_API_KEY before `missioncontrol up`."
        say(f"There is no provider yet, so these agents cannot work. {advice}", fg="yellow", err=as_json)
    _report_dry_run(api, project, wait, as_json)


@commands.command("list")
def list_projects(as_json: Json = False) -> None:
    """List the projects."""
    projects = connect().rows("projects")
    columns = ("id", "name", "branch", "review", "dry_run_status", "repo")
    rows = ([project[column] for column in columns] for project in projects)
    report(projects, as_json, table(("id", "name", "branch", "review", "dry run", "repo"), rows, empty="No projects."))


@commands.command()
def show(name: Chosen = None, as_json: Json = False) -> None:
    """Show a project and its latest dry run."""
    api = connect()
    project = api.choose_project(name)
    team = api.rows("agents", projects=project["id"])
    shown = {"reviewer": api.names("agents")[project["reviewer"]], "max_daily_usd": money(project["max_daily_usd"])}
    report(project, as_json, details(project | shown | {"agents": sorted(agent["name"] for agent in team)}))


@commands.command()
def edit(
    name: Chosen = None,
    branch: Branch = None,
    setup: Setup = None,
    check: Check = None,
    review: Review = None,
    reviewer: Reviewer = None,
    secrets: Secrets = None,
    landing: Landing = None,
    integration_branch: Integration = None,
    token: Token = None,
    settings: Settings = None,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Change a project. A change to how it is built or checked starts a new dry run."""
    api = connect()
    changes = _gather(api, setup, check, review, reviewer, secrets, landing, integration_branch, token, settings)
    project = api.patch(f"projects/{api.choose_project(name)['id']}", given(branch=branch) | changes)
    if project["dry_run_status"] != "pending":
        return report(project, as_json, f"Changed {project['name']}.")
    say(f"Changed {project['name']}.", err=as_json)
    _report_dry_run(api, project, wait, as_json)


@commands.command()
def dry_run(name: Chosen = None, wait: Wait = True, as_json: Json = False) -> None:
    """Try a project's worktree, set-up and check again."""
    api = connect()
    _report_dry_run(api, api.post(f"projects/{api.choose_project(name)['id']}/dry-run"), wait, as_json)


@commands.command()
def promote(
    name: Chosen = None,
    wait: Annotated[bool, typer.Option(help="Wait for the outcome, and exit with 1 if it fails.")] = True,
    as_json: Json = False,
) -> None:
    """Merge the integration branch into the main one, if the two pass the check together."""
    api = connect()
    project, said = api.post(f"projects/{api.choose_project(name)['id']}/promote"), ""
    started = time.monotonic()
    while wait and project["promoting"]:
        if project["promotion_report"] != said:
            say(said := project["promotion_report"], dim=True, err=as_json)
        pause_since(started)
        project = api.get(f"projects/{project['id']}")
    report(project, as_json, project["promotion_report"])
    if wait and not project["promoted"]:
        raise typer.Exit(1)


@commands.command()
def remove(name: Name, as_json: Json = False) -> None:
    """Forget a project that has no tasks. The repository is not touched."""
    api = connect()
    project = api.find("projects", name)
    api.delete(f"projects/{project['id']}")
    report(project, as_json, f"Removed {project['name']}.")


def _report_dry_run(api: Client, project: Row, wait: bool, as_json: bool) -> None:
    later = f"The dry run goes on. See its report with `missioncontrol project show {project['id']}`."
    if not wait:
        return report(project, as_json, later)
    say("Trying a worktree, the set-up and the check…", dim=True, err=as_json)
    started = time.monotonic()
    try:
        while project["dry_run_status"] == "pending":
            pause_since(started)
            project = api.get(f"projects/{project['id']}")
    except KeyboardInterrupt:
        say(f"\n{later}", err=True)
        raise typer.Exit(INTERRUPTED) from None
    report(project, as_json, project["dry_run_report"].strip())
    if project["dry_run_status"] == "failed":
        fix = f"missioncontrol project edit {project['id']} --setup COMMAND --check COMMAND"
        raise Failed(f"The dry run failed. Fix the repository and run `project dry-run`, or use `{fix}`.")


def _locate(repo: str) -> str:
    """The instance has another current folder, so a path must be whole."""
    is_path = Path(repo).exists() or (":" not in repo and not repo.startswith("~"))
    return str(Path(repo).resolve()) if is_path else repo


def _describe_landing(project: Row, remote: bool) -> str:
    repo, branch = project["repo"], project["integration_branch"] or project["branch"]
    if not remote:
        return f"moves {branch} in {repo}" if project["landing"] == "merge" else f"adds a branch to {repo}"
    what = f"to {branch} at {repo}" if project["landing"] == "merge" else f"a branch of its own to {repo}"
    then = f", and opens a pull request into {branch}" if project["landing"] == "pull_request" else ""
    return f"pushes {what}, with your git credentials{then}"


def _describe_command(command: str, missing: str, option: str) -> str:
    hint = f"  ({'suggested; change it' if command else 'set it'} with `project edit {option}`)" if option else ""
    return (command or missing) + hint


def _gather(
    api: Client,
    setup: Setup,
    check: Check,
    review: Review,
    reviewer: Reviewer,
    secrets: Secrets,
    landing: Landing,
    integration_branch: Integration,
    token: Token,
    settings: Settings,
) -> Row:
    """The options that `add` and `edit` share, as the API's fields."""
    fields = given(setup_command=setup, check_command=check, review=review, secrets=_read_secrets(secrets))
    fields |= given(landing=landing, integration_branch=integration_branch, github_token=_read_token(token))
    if reviewer is not None:
        fields["reviewer"] = api.find_id("agents", reviewer)
    return fields | read_settings(settings)


def _read_secrets(names: list[str] | None) -> Row | None:
    if missing := [name.partition("=")[0] for name in names or [] if name not in os.environ]:
        raise Failed(f"--secret takes the name of a variable that is set in your environment, and {missing[0]} is not.")
    return {name: os.environ[name] for name in names} if names else None


def _read_token(variable: str | None) -> str | None:
    if variable and variable not in os.environ:  # It is not repeated, as it may be the token itself.
        raise Failed("--github-token takes the name of a variable that is set in your environment, such as GH_TOKEN.")
    return variable and os.environ[variable].strip()
