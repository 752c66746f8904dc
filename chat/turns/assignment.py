"""What an agent is given for a turn. It can read, and never write or execute."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from django.conf import settings

from agents.models import Agent, Run
from agents.runs.leases import Hold
from agents.runtimes import Assignment
from agents.sandbox import Sandbox
from agents.tools import Tool
from chat.models import Conversation, Turn
from chat.turns.history import build_turns
from missioncontrol import limits
from missioncontrol.database import release_connection
from missioncontrol.errors import Refused
from missioncontrol.wording import word
from missions.git import GitError
from missions.models import Task
from missions.pipeline.workspace import author_workspace, clone_of
from missions.tasks.reading import diff_of

SHOWN_DIFF = 20_000


@dataclass(frozen=True)
class Extras:
    duties: str = ""
    tools: Sequence[Tool] = ()


EXTRAS: list[Callable[[Turn], Extras | None]] = []


def offers_extras(function: Callable[[Turn], Extras | None]) -> Callable[[Turn], Extras | None]:
    """Let an upper app add duties and tools to some turns. Register it from the app's `operations` module."""
    EXTRAS.append(function)
    return function


def prepare(turn: Turn, hold: Hold, resources: ExitStack) -> Assignment:
    conversation, run, message = turn.conversation, turn.run, turn.delivery.message
    turns = build_turns(turn)
    extras = [offered for offer in EXTRAS if (offered := offer(turn))]
    release_connection()
    base, work, problem = _commits(conversation)
    clone = clone_of(conversation.project) if conversation.project and work else None
    duties = word(
        "chat/duties.txt",
        conversation=conversation,
        members=[] if conversation.is_direct else conversation.memberships.select_related("agent").order_by("pk"),
        projects=[] if conversation.project else run.agent.projects.order_by("pk"),
        files=bool(clone),
        problem=problem,
        task=_describe_task(conversation.task) if conversation.task else "",
    )
    assignment = Assignment(
        duties="\n\n".join([duties, *(extra.duties for extra in extras if extra.duties)]),
        turns=turns,
        topic=f"{conversation.title} {message.text[:2000]}",
        files=clone.files(work) if clone else None,
        instructions_from=clone.files(base) if clone else None,
        env={"MISSIONCONTROL_CONVERSATION_ID": str(conversation.pk)},
        tools=[tool for extra in extras for tool in extra.tools],
        think=message.think,
    )
    if run.agent.runtime == Agent.Runtime.BUILTIN:
        return assignment
    if clone is None or conversation.project is None:
        return (
            replace(assignment, sandbox=_empty_sandbox(resources))
            if run.agent.runtime == Agent.Runtime.COMMAND
            else assignment
        )
    release_connection()
    workspace = resources.enter_context(author_workspace(conversation.project, hold))
    workspace.slot.check_out(base, clone.tree_of(work))
    return replace(assignment, sandbox=replace(workspace.sandbox, read_only=True, env={}))


def _empty_sandbox(resources: ExitStack) -> Sandbox:
    """For a command, where there is no project to run it in."""
    folder = Path(resources.enter_context(tempfile.TemporaryDirectory(dir=settings.HOME.folder("scratch"))))
    for name in ("worktree", "home"):
        (folder / name).mkdir()
    return Sandbox(worktree=folder / "worktree", home=folder / "home", read_only=True)


def _commits(conversation: Conversation) -> tuple[str, str, str]:
    """The commit to take instructions from, the one to show, and why there are none. Chat goes on without files."""
    if (task := conversation.task) and task.work_commit:
        return task.base_commit, task.work_commit, ""
    if conversation.project is None:
        return "", "", ""
    try:
        tip = clone_of(conversation.project).tip()
    except GitError as error:
        return "", "", str(error)
    return tip, tip, ""


def _describe_task(task: Task) -> str:
    try:
        diff = limits.cut(diff_of(task), SHOWN_DIFF)
    except Refused as refusal:
        diff = str(refusal)
    runs = list(Run.objects.filter(subject=task.subject).select_related("agent").order_by("-pk")[:3])
    return word("chat/task.txt", task=task, runs=runs, diff=diff)
