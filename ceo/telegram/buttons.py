"""What a tap does. Each action takes its button's stored arguments, and returns the outcome to show."""

from collections.abc import Callable
from decimal import Decimal
from typing import TypeVar

from agents.access import operations
from agents.models import RecoveryCase
from agents.money import allowances
from agents.runs.recovery import close_case
from ceo import caps
from ceo.models import TelegramButton, TelegramMessage
from ceo.telegram.commands import run_command
from ceo.telegram.messages import OPEN, settle
from ceo.telegram.subjects import find_subject, outcome_of, state_of
from chat import steering
from missioncontrol.actor import OPERATOR
from missions.planning import decisions as missions
from missions.tasks import decisions as tasks

ActionT = TypeVar("ActionT", bound=Callable[..., str])

ACTIONS: dict[str, Callable[..., str]] = {}


def button(function: ActionT) -> ActionT:
    ACTIONS[function.__name__] = function
    return function


def press(key: str) -> str:
    """Act on a tap, and return what to tell the operator."""
    if (pressed := TelegramButton.objects.select_related("message").filter(key=key).first()) is None:
        return "This button no longer works. /inbox shows what needs you."
    message = pressed.message
    if not pressed.final:
        return ACTIONS[pressed.action](**pressed.arguments)
    if message.outcome:
        return f"Already settled. {message.outcome}"
    itself = TelegramMessage.objects.filter(pk=message.pk)
    if message.subject and state_of(row := find_subject(message.subject)) != message.state:
        settle(itself, outcome := outcome_of(row, message.created_at))
        return f"Already settled. {outcome}"
    outcome = ACTIONS[pressed.action](**pressed.arguments)
    copies = OPEN.filter(subject=message.subject, state=message.state)
    settle(copies if message.subject else itself, outcome or f"You chose: {pressed.label}")
    return outcome


@button
def run(command: str) -> str:
    run_command(command)
    return ""


@button
def approve_mission(mission: int) -> str:
    return f"Approved {missions.approve_mission(mission, by=OPERATOR)}."


@button
def reject_mission(mission: int) -> str:
    return f"Rejected {missions.reject_mission(mission, by=OPERATOR)}."


@button
def retry_mission(mission: int) -> str:
    return f"Retried {missions.retry_mission(mission, by=OPERATOR)}."


@button
def approve_task(task: int, commit: str) -> str:
    return f"Approved {tasks.approve_task(task, commit=commit, by=OPERATOR)} at {commit[:10]}."


@button
def reject_task(task: int, commit: str) -> str:
    rejected = tasks.reject_task(task, commit=commit, by=OPERATOR)
    return f"Sent {rejected} back. Reply to this message to tell its author why."


@button
def retry_task(task: int) -> str:
    return f"Resumed {tasks.retry_task(task, by=OPERATOR)}."


@button
def cancel_task(task: int) -> str:
    return f"Cancelled {tasks.cancel_task(task, by=OPERATOR)}."


@button
def answer(task: int, answer: str) -> str:
    tasks.answer_question(task, answer, by=OPERATOR)
    return f"You answered: {answer}"


@button
def decide_request(request: int, approve: bool) -> str:
    decided = operations.decide_request(request, approve=approve, by=OPERATOR)
    return f"Confirmed. {decided.result}" if approve else "Declined."


@button
def add_for_period(budget: int, amount: str) -> str:
    return caps.add_for_period(budget, Decimal(amount), by=OPERATOR)


@button
def raise_cap(budget: int, amount: str) -> str:
    caps.raise_cap(budget, Decimal(amount), by=OPERATOR)
    return "Raised the cap. The work that it held goes on."


@button
def refill(allowance: int) -> str:
    allowances.refill(allowance, by=OPERATOR)
    return "Refilled the allowance."


@button
def acknowledge(case: int) -> str:
    return f"Acknowledged {close_case(case, RecoveryCase.Status.ACKNOWLEDGED, '', by=OPERATOR)}."


@button
def retry_delivery(delivery: int) -> str:
    steering.retry_delivery(delivery, by=OPERATOR)
    return "Trying again."
