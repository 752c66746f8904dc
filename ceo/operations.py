"""The CEO's own tools. Those that decide something only ever prepare it, for the operator to confirm."""

from functools import partial
from typing import Annotated, Literal

from django.core.exceptions import ObjectDoesNotExist
from pydantic import Field

from agents.access.operations import Done, operation
from agents.access.permissions import Permission
from agents.models import Project, Run
from agents.money.budgets import ExecutionLimits
from agents.policies import change_policy
from agents.starter import CEO_ROLE
from ceo import reports
from ceo.inbox import read_inbox
from ceo.overview import read_overview
from ceo.telegram.conversation import KEY
from chat.models import Turn
from chat.turns.assignment import adds_duties
from missioncontrol.actor import OPERATOR, Actor
from missioncontrol.errors import Forbidden, Refused
from missioncontrol.validation import AnyCase, Dollars, Input, Title
from missioncontrol.wording import dollars, word
from missions.models import Task
from missions.operations import AboutTask
from missions.story import find_story
from missions.tasks import decisions

IN_CHAT = [Run.Kind.CHAT]
DollarCap = Literal["max_daily_usd", "max_monthly_usd", "max_task_usd", "max_run_usd", "max_review_usd", "max_chat_usd"]


class Question(Input):
    about: Title = Field(description="`task 12`, `mission 3`, `run 40` or a landed commit.")


class Verdict(AboutTask):
    commit: str = Field(pattern=r"^[0-9a-f]{10,64}$", description="The task's work, as `explain` gives it.")


class CapChange(Input):
    cap: Annotated[DollarCap, AnyCase]
    usd: Dollars


class TaskCapChange(Input):
    task: int
    usd: Dollars


def _sees_everything(run: Run) -> bool:
    """The CEO does, but only when he talks with the operator alone, as it spans every project."""
    return run.agent.role.lower() == CEO_ROLE.lower() and hasattr(run, "turn") and run.turn.conversation.is_direct


def _require_overview(by: Actor) -> None:
    if by.is_agent and not (by.run_id and _sees_everything(Run.objects.get(pk=by.run_id))):
        raise Forbidden("This is for the operator, and for the CEO in a conversation with the operator alone.")


looks = partial(operation, permission=None, offered_in=IN_CHAT, offered_if=_sees_everything)


@looks("look_at_operation")
def look_at_operation(arguments: Input, by: Actor) -> Done:
    """For the CEO: what waits, who does what, the missions and the spend."""
    _require_overview(by)
    inbox = read_inbox(read_overview().inbox)
    waiting = [f"{section.title}: {'; '.join(map(str, section.rows))}" for section in inbox]
    parts = [reports.word_status(), *waiting, reports.word_squad(), reports.word_missions(), reports.word_costs()]
    return Done("\n\n".join(parts))


@looks("explain")
def explain(arguments: Question, by: Actor) -> Done:
    """For the CEO: the story of a task, mission, run or commit, with its errors and checks."""
    _require_overview(by)
    try:
        story = find_story(arguments.about)
    except ObjectDoesNotExist:
        raise Refused(f"There is no {arguments.about}.", gate="not_found") from None
    task = Task.objects.filter(pk=story.id).first() if story.subject == "task" else None
    verdict = f"\n\nIts checked work is commit {task.work_commit}." if task and task.takes_verdict else ""
    return Done(reports.word_story(story) + verdict)


@adds_duties
def describe_duties(turn: Turn) -> str:
    if not _sees_everything(turn.run):
        return ""
    telegram = turn.delivery.message.key.startswith(KEY)
    return word("ceo/duties.txt", telegram=telegram, projects=Project.objects.order_by("pk")[:100])


# These run only for the operator, or once the operator has confirmed their exact arguments.
prepared = partial(operation, permission=Permission.ADMINISTER, offered_in=IN_CHAT, always_asks=True)


@prepared("approve_task")
def approve_task(arguments: Verdict, by: Actor) -> Done:
    """Approve a task's checked work, so that it lands."""
    task = decisions.approve_task(arguments.task, note=arguments.note, commit=arguments.commit, by=OPERATOR)
    return Done(f"Approved {task}.", task)


@prepared("reject_task")
def reject_task(arguments: Verdict, by: Actor) -> Done:
    """Send a task's checked work back to its author. The note says what must change."""
    task = decisions.reject_task(arguments.task, note=arguments.note, commit=arguments.commit, by=OPERATOR)
    return Done(f"Sent {task} back to its author.", task)


@prepared("change_cap")
def change_cap(arguments: CapChange, by: Actor) -> Done:
    """Set one of the dollar caps, from now on."""
    change_policy(ExecutionLimits, {arguments.cap: arguments.usd}, by=OPERATOR)
    return Done(f"Set {arguments.cap} to {dollars(arguments.usd)}.")


@prepared("change_task_cap")
def change_task_cap(arguments: TaskCapChange, by: Actor) -> Done:
    """Set what one task may cost in all."""
    task = decisions.edit_task(arguments.task, decisions.TaskChanges(max_usd=arguments.usd), by=OPERATOR)
    return Done(f"Set the cap of {task} to {dollars(arguments.usd)}.", task)
