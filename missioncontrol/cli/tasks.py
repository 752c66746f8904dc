"""`missioncontrol task`"""

from pathlib import Path
from typing import Annotated

import typer

from missioncontrol.cli.client import connect, given
from missioncontrol.cli.following import describe_check, follow_task, suggest_next
from missioncontrol.cli.inputs import read_file, read_text
from missioncontrol.cli.output import Json, Limit, Note, Row, details, moment, money, new_group, report, say, table

TaskId = Annotated[int, typer.Argument(metavar="ID", min=1, help="The task's number.")]
ProjectName = Annotated[
    str | None, typer.Option("--project", "-p", help="Name or id. Default: this folder's project, or the only one.")
]
Description = Annotated[str | None, typer.Option("--description", "-d", help="The details; - reads standard input.")]
Objective = Annotated[str | None, typer.Option(help="How to tell that it is done.")]
Priority = Annotated[str | None, typer.Option(help="low, medium, high or urgent.")]
Assignee = Annotated[str | None, typer.Option(help="An agent's name or id; empty for any free agent.")]
Tags = Annotated[list[str] | None, typer.Option("--tag", help="Repeat it for several.")]
Cap = Annotated[str | None, typer.Option(metavar="DOLLARS", help="The most that the task may cost.")]
Follow = Annotated[bool, typer.Option("--follow", "-f", help="Show its progress, as `task follow` does.")]
Commit = Annotated[str | None, typer.Option(help="Only if this commit is still the task's work.")]

DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}

commands = new_group("Give agents work, watch it and decide on it.")


@commands.command()
def add(
    title: Annotated[str, typer.Argument(help="What to do, in one line.")],
    description: Description = None,
    project: ProjectName = None,
    objective: Objective = None,
    priority: Priority = None,
    assignee: Assignee = None,
    tags: Tags = None,
    depends_on: Annotated[list[int] | None, typer.Option(metavar="ID", help="A task that must land first.")] = None,
    evidence: Annotated[list[int] | None, typer.Option(metavar="ID", help="An artifact to show its agent.")] = None,
    kind: Annotated[str | None, typer.Option(help="code, or research for a report and no commit.")] = None,
    max_usd: Cap = None,
    force: Annotated[bool, typer.Option("--force", help="Add it even if it looks like a duplicate.")] = False,
    follow: Follow = False,
    as_json: Json = False,
) -> None:
    """Add a task."""
    api = connect()
    chosen = api.choose_project(project)
    task = api.post(
        "tasks",
        project=chosen["id"],
        title=title,
        description=read_text(description),
        objective=objective,
        priority=priority,
        assignee=api.find_id("agents", assignee),
        tags=tags,
        depends_on=depends_on,
        evidence=evidence,
        kind=kind,
        max_usd=max_usd,
        force=force,
    )
    if "admin_request" in task:
        return report(task, as_json, task["detail"])
    added = f"Added task {task['id']} to {chosen['name']}."
    if follow:
        say(added, err=as_json)
        follow_task(api, task["id"], as_json)
    report(task, as_json, f"{added} Watch it with `missioncontrol task follow {task['id']}`.")


@commands.command("import")
def import_backlog(
    file: Annotated[typer.FileText, typer.Argument(encoding="utf-8-sig", help="A backlog; - reads standard input.")],
    project: ProjectName = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Add the tasks. Without it, only show them.")] = False,
    as_json: Json = False,
) -> None:
    """Make tasks of a Markdown list, or of the output of `gh issue list --json number,title,body,labels,url`."""
    api = connect()
    items = api.post("tasks/import", project=api.choose_project(project)["id"], text=read_file(file), commit=yes)[
        "items"
    ]
    rows = ((item["outcome"], item["task"], item["title"], item["reason"]) for item in items)
    count = sum(item["outcome"] in ("new", "added") for item in items)
    ending = (
        f"Added {count} of {len(items)}." if yes or not count else f"Repeat this with --yes to add the {count} new."
    )
    report(items, as_json, f"{table(('outcome', 'task', 'title', 'why'), rows, empty='It is empty.')}\n{ending}")


@commands.command("list")
def list_tasks(
    project: Annotated[str | None, typer.Option("--project", "-p", help="Name or id.")] = None,
    status: Annotated[str | None, typer.Option(help="Such as queued, in_review, blocked or done.")] = None,
    only_open: Annotated[bool, typer.Option("--open", help="Leave out what has ended.")] = False,
    search: Annotated[str | None, typer.Option(help="Text in the title or description.")] = None,
    limit: Limit = 30,
    as_json: Json = False,
) -> None:
    """List tasks, newest first."""
    api = connect()
    filters = {"project": api.find_id("projects", project), "status": status, "open": only_open or None, "q": search}
    tasks, projects = api.rows("tasks", limit=limit, **filters), api.names("projects")
    rows = (
        (row["id"], row["status"], projects[row["project"]], money(row["cost_usd"]), row["title"], row["why_waiting"])
        for row in tasks
    )
    report(tasks, as_json, table(("id", "status", "project", "cost", "title", "waiting"), rows, empty="No tasks."))


@commands.command()
def show(task_id: TaskId, as_json: Json = False) -> None:
    """Show a task, with its checks and reviews."""
    api = connect()
    task = api.get(f"tasks/{task_id}")
    task |= {part: api.get(f"tasks/{task_id}/{part}")["results"] for part in ("checks", "reviews")}
    agents = api.names("agents")
    fields = {
        f"Task {task_id}": task["title"],
        "Project": api.names("projects")[task["project"]],
        "Status": task["status"],
        "Waiting": task["why_waiting"],
        "Options": task["question"].get("options"),
        "Priority": task["priority"],
        "Assignee": agents[task["assignee"]],
        "Author": agents[task["author"]],
        "Mission": task["mission"],
        "Artifacts": task["evidence"],
        "Depends on": task["depends_on"],
        "Tags": task["tags"],
        "Created": f"{moment(task['created_at'])} by {task['created_by']}",
        "Cost": " of ".join(filter(None, [money(task["cost_usd"]), money(task["max_usd"])])),
        "Work": task["work_commit"],
        "Landed as": task["merged_commit"],
        "Protected": task["protected_changes"],
        "Description": task["description"],
        "Objective": task["objective"],
        "Summary": task["summary"],
        "Checks": "\n".join(map(describe_check, reversed(task["checks"]))),
        "Reviews": "\n".join(map(_describe_review, reversed(task["reviews"]))),
    }
    report(task, as_json, f"{details(fields)}\n{suggest_next(task)}".strip())


@commands.command("follow")
def watch(task_id: TaskId, as_json: Json = False) -> None:
    """Show a task's progress live. Exits with 0 if it is done, 1 if it failed or was cancelled, 3 if it needs you."""
    follow_task(connect(), task_id, as_json)


@commands.command()
def diff(task_id: TaskId, as_json: Json = False) -> None:
    """Show a task's changes."""
    changes = connect().get(f"tasks/{task_id}/diff")
    if as_json or not changes["diff"]:
        return report(changes, as_json, f"Task {task_id} has changed nothing yet.")
    for line in changes["diff"].removesuffix("\n").split("\n"):
        say(line, fg=DIFF_COLOURS.get(line[:1]))


@commands.command()
def checkout(
    task_id: TaskId,
    folder: Annotated[Path | None, typer.Argument(help="A new or empty folder. Default: a temporary one.")] = None,
    as_json: Json = False,
) -> None:
    """Copy a task's work into a repository of its own, for you to try. Outside the sandbox, its code runs as you."""
    from missioncontrol.cli.checkout import check_out

    folder = check_out(connect(), task_id, folder)
    report({"folder": str(folder)}, as_json, str(folder))


@commands.command()
def edit(
    task_id: TaskId,
    title: str | None = None,
    description: Description = None,
    objective: Objective = None,
    priority: Priority = None,
    assignee: Assignee = None,
    tags: Tags = None,
    max_usd: Cap = None,
    as_json: Json = False,
) -> None:
    """Change a task. Runs that start from now on see the change."""
    api = connect()
    changes = given(title=title, description=read_text(description), objective=objective, priority=priority, tags=tags)
    if assignee is not None:
        changes["assignee"] = api.find_id("agents", assignee)
    if max_usd is not None:
        changes["max_usd"] = max_usd or None
    report(api.patch(f"tasks/{task_id}", changes), as_json, f"Changed task {task_id}.")


@commands.command()
def approve(
    task_id: TaskId, note: Note = "", commit: Commit = None, follow: Follow = False, as_json: Json = False
) -> None:
    """Approve a task's checked work."""
    _decide(task_id, "approve", follow, as_json, note=note, commit=commit)


@commands.command()
def reject(
    task_id: TaskId, note: Note = "", commit: Commit = None, follow: Follow = False, as_json: Json = False
) -> None:
    """Send a task's work back to its author, with your note."""
    _decide(task_id, "reject", follow, as_json, note=note, commit=commit)


@commands.command()
def retry(task_id: TaskId, note: Note = "", follow: Follow = False, as_json: Json = False) -> None:
    """Go on with a blocked, failed or cancelled task."""
    _decide(task_id, "retry", follow, as_json, note=note)


@commands.command()
def cancel(task_id: TaskId, note: Note = "", as_json: Json = False) -> None:
    """Stop a task. Its work so far is kept."""
    _decide(task_id, "cancel", False, as_json, note=note)


@commands.command()
def revert(task_id: TaskId, note: Note = "", follow: Follow = False, as_json: Json = False) -> None:
    """Undo a landed task with a new commit."""
    _decide(task_id, "revert", follow, as_json, note=note)


@commands.command()
def answer(task_id: TaskId, text: str, follow: Follow = False, as_json: Json = False) -> None:
    """Answer the question that a task's agent asked."""
    _decide(task_id, "answer", follow, as_json, note=text)


@commands.command()
def guide(task_id: TaskId, text: str, follow: Follow = False, as_json: Json = False) -> None:
    """Tell a task's agent something while it works."""
    _decide(task_id, "guide", follow, as_json, note=text)


def _decide(task_id: int, decision: str, follow: bool, as_json: bool, **body: str | None) -> None:
    api = connect()
    latest = api.rows("events", task=task_id, limit=1) if follow else []
    task = api.post(f"tasks/{task_id}/{decision}", **body)
    if "admin_request" in task:
        return report(task, as_json, task["detail"])
    if follow:
        follow_task(api, task["id"], as_json, since=latest[0]["created_at"] if latest else "")
    status = task["status"].replace("_", " ")
    report(task, as_json, f"Task {task['id']} ({task['title']}) is {status}. {task['why_waiting']}".strip())


def _describe_review(review: Row) -> str:
    verdict = {True: "approved", False: "rejected", None: "no verdict on"}[review["approved"]]
    return f"{review['reviewer']}: {verdict} {review['commit'][:12]}. {review['notes']}"
