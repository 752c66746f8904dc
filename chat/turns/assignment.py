"""What an agent is given for a turn. It can read, and never write or execute."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from agents.models import Agent, Run
from agents.runs.leases import Hold
from agents.runtimes import Assignment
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

EXTRA_DUTIES: list[Callable[[Turn], str]] = []


def adds_duties(function: Callable[[Turn], str]) -> Callable[[Turn], str]:
    """Let an upper app add duties to some turns. Register it from the app's `operations` module."""
    EXTRA_DUTIES.append(function)
    return function


def prepare(turn: Turn, hold: Hold, resources: ExitStack) -> Assignment:
    conversation, run, message = turn.conversation, turn.run, turn.delivery.message
    turns = build_turns(turn)
    extras = [extra for describe in EXTRA_DUTIES if (extra := describe(turn))]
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
        duties="\n\n".join([duties, *extras]),
        turns=turns,
        topic=f"{conversation.title} {message.text[:2000]}",
        files=clone.files(work) if clone else None,
        instructions_from=clone.files(base) if clone else None,
        env={"MISSIONCONTROL_CONVERSATION_ID": str(conversation.pk)},
        think=message.think,
    )
    if run.agent.runtime == Agent.Runtime.BUILTIN or clone is None or conversation.project is None:
        return assignment
    release_connection()
    workspace = resources.enter_context(author_workspace(conversation.project, hold))
    workspace.slot.check_out(base, clone.tree_of(work))
    return replace(assignment, sandbox=replace(workspace.sandbox, read_only=True, env={}))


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
