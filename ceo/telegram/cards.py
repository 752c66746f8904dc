"""Cards: the messages with buttons, one kind for each thing that can wait for the operator."""

import json
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db.models import Model
from django.urls import reverse

from agents.models import AdminRequest, Allowance, Budget, Project
from agents.money.allowances import word_exhausted
from ceo import caps
from ceo.models import Rewrite, TelegramMessage
from ceo.telegram.messages import OPEN, Offer, say
from ceo.telegram.subjects import state_of, subject_of, waits_for
from missioncontrol.wording import dollars, word
from missions.models import Mission, Task
from missions.planning.progress import BROKEN_STEPS

VERDICTS = ("approve_task", "reject_task")
NAMED_BY_ID: dict[str, type[Model]] = {"task": Task, "mission": Mission, "project": Project}


@dataclass(frozen=True)
class Card:
    """Only a card with an `intent` is reworded: a question, a review or a request must be read as it was put."""

    text: str
    offers: list[Offer]
    intent: Rewrite.Intent | None = None
    task_id: int | None = None
    diff_commit: str = ""


def is_on_show(row: Model) -> bool:
    shown = OPEN.exclude(status=TelegramMessage.Status.DROPPED)
    return shown.filter(subject=subject_of(row), state=state_of(row)).exists()


def show_card(row: Model, card: Card | None = None, **fields: Any) -> None:
    card = card or card_of(row)
    about: dict[str, Any] = {"subject": subject_of(row), "state": state_of(row), "task_id": card.task_id}
    message = say(card.text, card.offers, **about, **fields)
    if card.diff_commit:
        caption = f"The diff of task {card.task_id} at {card.diff_commit[:10]}"
        say(
            caption,
            kind=TelegramMessage.Kind(message.kind),
            task_id=card.task_id,
            diff_commit=card.diff_commit,
            silent=True,
        )


def card_of(row: Any) -> Card:
    match row:
        case Task():
            return _task_card(row)
        case Mission():
            return _mission_card(row)
        case AdminRequest():
            return _request_card(row)
        case Budget():
            return _cap_card(row)
        case Allowance():
            return Card(word_exhausted(row), [Offer("Refill", "refill", {"allowance": row.pk})], Rewrite.Intent.ALERT)
    offers = [Offer("Acknowledge", "acknowledge", {"case": row.pk}), _explain(f"run {row.run_id}")]
    if row.subject.startswith("delivery:"):
        offers.insert(0, Offer("Retry", "retry_delivery", {"delivery": int(row.subject.partition(":")[2])}))
    return Card(word("ceo/telegram/case.txt", case=row), offers, Rewrite.Intent.ALERT, row.run.task_id)


def _task_card(task: Task) -> Card:
    waits, about = waits_for(task), {"task": task.pk}
    text = word("ceo/telegram/task.txt", task=task, waits=waits, cost=dollars(task.cost_usd)) + _link("task", task.pk)
    if waits == "answer":
        options = [Offer(option, "answer", about | {"answer": option}) for option in task.question.get("options", [])]
        return Card(text, options or [Offer("You decide", "retry_task", about)], task_id=task.pk)
    if waits == "review":
        shown = {**about, "commit": task.work_commit}
        offers = [Offer("Approve", "approve_task", shown), Offer("Reject", "reject_task", shown)]
        return Card(text, offers, task_id=task.pk, diff_commit=task.work_commit)
    held = task.held_by is not None and task.held_by.exhausted
    first = _offer_more(task.held_by) if task.held_by and held else Offer("Retry", "retry_task", about)
    offers = [first, _explain(f"task {task.pk}"), Offer("Cancel task", "cancel_task", about)]
    return Card(text, offers, Rewrite.Intent.ALERT, task.pk)


def _mission_card(mission: Mission) -> Card:
    cap, about = mission.budget.usd_limit, {"mission": mission.pk}
    text = word(
        "ceo/telegram/mission.txt",
        mission=mission,
        cap="" if cap is None else dollars(cap),
        cost=dollars(mission.cost_usd),
        broken=BROKEN_STEPS.filter(mission=mission).order_by("pk")[:5],
    ) + _link("mission", mission.pk)
    if mission.status == Mission.Status.PROPOSED:
        offers = [Offer("Approve", "approve_mission", about), Offer("Reject", "reject_mission", about)]
        return Card(text, offers, Rewrite.Intent.PROPOSAL)
    return Card(text, [Offer("Retry", "retry_mission", about), _explain(f"mission {mission.pk}")], Rewrite.Intent.ALERT)


def _request_card(request: AdminRequest) -> Card:
    """Every argument is shown whole, since approval uses exactly these."""
    arguments = [(name.replace("_", " "), _describe(name, value)) for name, value in request.arguments.items()]
    text = word(
        "ceo/telegram/request.txt", request=request, does=request.operation.replace("_", " "), arguments=arguments
    )
    offers = [
        Offer(label, "decide_request", {"request": request.pk, "approve": approve})
        for label, approve in (("Confirm", True), ("Decline", False))
    ]
    if request.operation in VERDICTS and (task := Task.objects.filter(pk=request.arguments["task"]).first()):
        seen = task.work_commit if task.work_commit.startswith(request.arguments["commit"]) else ""
        return Card(text, offers, task_id=task.pk, diff_commit=seen)
    return Card(text, offers)


def _describe(name: str, value: Any) -> str:
    if name in NAMED_BY_ID and isinstance(value, int):
        return str(NAMED_BY_ID[name]._default_manager.filter(pk=value).first() or f"{value}, which does not exist")
    return json.dumps(value, ensure_ascii=False)


def _cap_card(budget: Budget) -> Card:
    return Card(budget.refusal, [_offer_more(budget), Offer.to_run("Costs", "/costs")], Rewrite.Intent.ALERT)


def _offer_more(budget: Budget) -> Offer:
    def amount(value: Any) -> str:
        return f"{value:,.0f} tokens" if budget.exhausted == Budget.Unit.TOKENS else dollars(value)

    more = caps.suggest_more(budget)
    if budget.period:
        label = f"Add {amount(more)} for {'today' if budget.period == Budget.Period.DAY else 'this month'}"
        return Offer(label, "add_for_period", {"budget": budget.pk, "amount": str(more)})
    raised = caps.setting_of(budget) + more
    return Offer(f"Raise the cap to {amount(raised)}", "raise_cap", {"budget": budget.pk, "amount": str(raised)})


def _explain(reference: str) -> Offer:
    return Offer.to_run("Explain", f"/why {reference}")


def _link(page: str, pk: int) -> str:
    """Only with a public address, as a phone cannot open the loopback one."""
    return f"\n\n{settings.PUBLIC_URL}{reverse(page, args=[pk])}" if settings.PUBLIC_URL else ""
