from decimal import Decimal
from typing import Any

from django import forms
from django.db.models import prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from pydantic import Field

from agents.access.operations import decide_request
from agents.models import Budget
from agents.money.allowances import refill
from ceo import caps
from ceo.inbox import TITLES, WAITING, Section, read_inbox
from ceo.overview import read_overview
from missioncontrol.actor import OPERATOR
from missioncontrol.pages.doors import action, note_of, page, posted, valid
from missioncontrol.pages.paging import page_of
from missioncontrol.validation import Input
from missions.planning.decisions import approve_mission, reject_mission

PER_SECTION = 5


class InboxFilter(forms.Form):
    kind = forms.ChoiceField(choices=TITLES.items(), required=False)


class NewCap(Input):
    amount: Decimal = Field(gt=0, le=1_000_000_000, decimal_places=10)


@page
def inbox(request: HttpRequest) -> HttpResponse:
    counts, kind = read_overview(), valid(InboxFilter(request.GET))["kind"]
    context: dict[str, Any] = {"overview": counts, "kind": kind}
    if kind:
        context["page"] = found = page_of(request, WAITING[kind], 25)
        sections = [Section(kind, TITLES[kind], counts.inbox[kind], found.rows)] if found.rows else []
    else:
        sections = read_inbox(counts.inbox, PER_SECTION)
    for section in sections:
        if section.kind == "proposals":
            prefetch_related_objects(section.rows, "steps")
    context["sections"] = [(section, [(row, _offer(row)) for row in section.rows]) for section in sections]
    context["kinds"] = [(name, TITLES[name], count) for name, count in counts.inbox.items() if count or name == kind]
    return render(request, "ceo/inbox.html", context)


def _offer(row: Any) -> dict[str, Any] | None:
    """The cap that holds this row back, and a new value to suggest for it."""
    budget = row if isinstance(row, Budget) else getattr(row, "held_by", None)
    if budget is None or not budget.exhausted:
        return None
    places = 0 if budget.exhausted == Budget.Unit.TOKENS else 2
    return {"budget": budget, "amount": f"{max(caps.setting_of(budget) * 2, 1):.{places}f}"}


@action
def decide_proposal(request: HttpRequest, pk: int, approve: bool) -> str:
    mission = (approve_mission if approve else reject_mission)(pk, note=note_of(request), by=OPERATOR)
    return f"{'Approved' if approve else 'Rejected'} “{mission.title}”."


@action
def decide_admin_request(request: HttpRequest, pk: int, approve: bool) -> str:
    decided = decide_request(pk, approve=approve, note=note_of(request), by=OPERATOR)
    return f"The request is {decided.status}. {decided.result}".strip()


@action
def raise_cap(request: HttpRequest, pk: int) -> str:
    caps.raise_cap(pk, posted(request, NewCap).amount, by=OPERATOR)
    return "Raised the cap. The work that it held goes on."


@action
def refill_allowance(request: HttpRequest, pk: int) -> str:
    refill(pk, by=OPERATOR)
    return "Refilled the allowance."
