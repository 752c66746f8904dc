"""One agent: who it is, what it may do, and what it has done."""

from decimal import Decimal
from typing import Any

from django import forms
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.access.permissions import levels_of
from agents.memory.notes import MEMORIES
from agents.models import Agent, Run
from agents.money.spend import last_days, read_spend
from agents.pages.permissions import LEVELS, MEANINGS, override
from agents.pages.team import describe_state
from agents.programs import AGENT_PROGRAMS, missing_program
from agents.runs.capacity import choose_model
from agents.team import remove, save_agent
from missioncontrol.actor import OPERATOR
from missioncontrol.pages.doors import Go, action, page, valid
from missioncontrol.pages.forms import RowForm
from missioncontrol.pages.paging import page_of
from missioncontrol.wording import dollars

TABS = ("identity", "runs", "permissions", "memories", "tokens")


class Tab(forms.Form):
    tab = forms.ChoiceField(choices=[(name, name) for name in TABS], required=False)


class AgentForm(RowForm):
    layout = {
        "Profile": ["name role", "type reports_to", "identity", "voice"],
        "Model": ["runtime", "provider model", "fallback_provider fallback_model", "command", "credential"],
        "Work": ["projects", "worker_enabled", "max_concurrent_runs max_daily_usd", "think_interval_minutes"],
    }

    class Meta(RowForm.Meta):
        model = Agent
        exclude = ["permissions"]
        labels = {"worker_enabled": "Takes tasks", "think_interval_minutes": "Minutes between think cycles"}
        help_texts = {
            "role": "A role with “review” in it reviews.",
            "model": "An id, or `opus`, `sonnet` or `haiku`.",
            "worker_enabled": "Without this it only chats and thinks.",
            "think_interval_minutes": "In a think cycle it looks over its projects and proposes work. Blank for never.",
        }

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        manager: Any = self.fields["reports_to"]
        manager.queryset = manager.queryset.exclude(pk=self.instance.pk)


@page
def agent(request: HttpRequest, pk: int) -> HttpResponse:
    agent = Agent.objects.select_related("reports_to", "provider", "fallback_provider").get(pk=pk)
    tab, days = valid(Tab(request.GET))["tab"] or TABS[0], last_days(30)
    by_day = dict.fromkeys(days, Decimal(0))
    for spend in read_spend(days):
        if spend.agent == pk:
            by_day[spend.day] += spend.usd
    context = {
        "agent": agent,
        "tab": tab,
        "tabs": TABS,
        "state": describe_state(agent, list(agent.runs.filter(status__in=Run.LIVE))),
        "choice": choose_model(agent),
        "missing": missing_program(agent),
        "projects": agent.projects.order_by("name").values_list("pk", "name"),
        "spent": sum(by_day.values()),
        "today": by_day[days[-1]],
        "by_day": [(f"{day.day} {day:%b}", usd, dollars(usd)) for day, usd in by_day.items()],
    }
    return render(request, "agents/agent.html", context | _read_tab(request, agent, tab))


def _read_tab(request: HttpRequest, agent: Agent, tab: str) -> dict[str, Any]:
    if tab == "runs":
        return {"page": page_of(request, agent.runs.defer("conclusion", "error"), 25)}
    if tab == "memories":
        return {"page": page_of(request, MEMORIES.filter(Q(agent=agent) | Q(author=agent.name)), 25)}
    if tab == "permissions":
        inherited = levels_of(Agent(role=agent.role))
        rows = [(name, MEANINGS.get(name), level, agent.permissions.get(name)) for name, level in inherited.items()]
        return {"permissions": rows, "levels": LEVELS}
    return {"tokens": agent.tokens.order_by("-pk")}


def _find(pk: int | None) -> Agent:
    return Agent() if pk is None else Agent.objects.get(pk=pk)


@page
def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    agent = _find(pk)
    context = {"agent": agent, "form": AgentForm(instance=agent), "programs": AGENT_PROGRAMS}
    return render(request, "agents/agent_form.html", context)


@action
def save(request: HttpRequest, pk: int | None = None) -> Go:
    form = AgentForm(request.POST, instance=_find(pk))
    agent = save_agent(form.instance, projects=valid(form).get("projects"), by=OPERATOR)
    return Go(reverse("agent", args=[agent.pk]), f"Saved {agent}.")


@action
def permit(request: HttpRequest, pk: int) -> str:
    agent = _find(pk)
    agent.permissions = override(agent.permissions, request)
    return f"Saved the permissions of {save_agent(agent, by=OPERATOR)}."


@action
def resume(request: HttpRequest, pk: int) -> str:
    return f"{save_agent(_find(pk), by=OPERATOR)} takes work again."


@action
def delete(request: HttpRequest, pk: int) -> Go:
    remove(agent := _find(pk), by=OPERATOR)
    return Go(reverse("team"), f"Removed {agent}.")
