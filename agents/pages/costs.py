from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.models import Agent, Project
from agents.money.spend import Spend, last_days, read_spend
from missioncontrol.pages.doors import page, valid

PERIODS = (7, 30, 90)
SUBJECTS = ("agent", "project", "model")
COLOURS = 5  # The rest share one more.


class CostFilter(forms.Form):
    days = forms.TypedChoiceField(choices=[(days, days) for days in PERIODS], coerce=int, required=False)
    by = forms.ChoiceField(choices=[(name, name) for name in SUBJECTS], required=False)


@dataclass
class Share:
    key: Any = None
    name: str = ""
    usd: Decimal = Decimal(0)
    runs: int = 0
    unpriced: int = 0
    tokens: int = 0
    colour: int = COLOURS
    percent: float = 0
    by_day: dict[date, Decimal] = field(default_factory=lambda: defaultdict(Decimal))

    def add(self, spend: Spend) -> None:
        self.usd += spend.usd
        self.runs += spend.runs
        self.unpriced += spend.unpriced
        self.tokens += spend.tokens
        self.by_day[spend.day] += spend.usd


@page
def costs(request: HttpRequest) -> HttpResponse:
    chosen = valid(CostFilter(request.GET))
    days, by = last_days(chosen["days"] or 30), chosen["by"] or "agent"
    spends, total = read_spend(days), Share()
    for spend in spends:
        total.add(spend)
    names: dict[str, dict[Any, str]] = {
        "agent": dict(Agent.objects.values_list("pk", "name")),
        "project": dict([(None, "No project"), *Project.objects.values_list("pk", "name")]),
        "model": {"": "Not reported"},
    }
    shares = {subject: _divide(spends, subject, names[subject], total) for subject in SUBJECTS}
    context = {"periods": PERIODS, "days": len(days), "by": by, "total": total, "shares": shares}
    context |= {"average": total.usd / len(days), "today": total.by_day[days[-1]], "legend": shares[by][: COLOURS + 1]}
    return render(request, "agents/costs.html", context | {"chart": _draw(days, shares[by], total)})


def _divide(spends: list[Spend], subject: str, names: dict[Any, str], total: Share) -> list[Share]:
    shares: dict[Any, Share] = defaultdict(Share)
    for spend in spends:
        shares[getattr(spend, subject)].add(spend)
    ranked = sorted(shares.items(), key=lambda pair: (-pair[1].usd, -pair[1].runs))
    for place, (key, share) in enumerate(ranked):
        share.key, share.name, share.colour = key, names.get(key, key), min(place, COLOURS)
        share.percent = round(float(100 * share.usd / (total.usd or 1)), 1)
    return [share for _, share in ranked]


def _draw(days: list[date], shares: list[Share], total: Share) -> dict[str, Any]:
    """Stacked bars, in percent of the plot from its top left corner."""
    peak = max(total.by_day.values(), default=Decimal(0)) or Decimal(1)
    top = next(size for step in (1, 2, 4, 6, 8, 10) if (size := Decimal(step).scaleb(peak.adjusted())) >= peak)
    slot, columns = 100 / len(days), []
    for place, day in enumerate(days):
        amounts: dict[int, Decimal] = defaultdict(Decimal)
        for share in shares:
            amounts[share.colour] += share.by_day.get(day, 0)
        pieces, y = [], 100.0
        for colour, amount in amounts.items():
            if amount:
                y -= (height := float(100 * amount / top))
                pieces.append((colour, f"{y:.2f}", f"{height:.2f}"))
        columns.append((f"{day:%a} {day.day} {day:%b}", total.by_day[day], f"{(place + 0.15) * slot:.2f}", pieces))
    ticks = [f"{day.day} {day:%b}" for day in (days[0], days[len(days) // 2], days[-1])]
    return {"columns": columns, "width": f"{slot * 0.7:.2f}", "levels": [top, top / 2, 0], "ticks": ticks}
