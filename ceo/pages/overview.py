from typing import Any

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.models import Agent, Budget, Run
from agents.money.budgets import DAY, DAY_OF_WORK, MONTH
from agents.money.spend import day_number, last_days, start_of
from agents.runs import pause
from ceo.inbox import TITLES
from ceo.overview import read_overview
from missioncontrol import health
from missioncontrol.actor import OPERATOR
from missioncontrol.pages.doors import action, page
from missions.models import Task
from notifications.models import Event

DAYS = 14


@page
def overview(request: HttpRequest) -> HttpResponse:
    counts, parts = read_overview(), health.parts()
    runs = _list_live_runs() if counts.live_runs else []
    busy = {run.agent_id for run, _ in runs}
    context = {
        "overview": counts,
        "under_way": sum(count for status, count in counts.tasks.items() if status not in ("queued", "blocked")),
        "waiting": [(kind, TITLES[kind], count) for kind, count in counts.inbox.items() if count],
        "runs": runs,
        "idle": Agent.objects.exclude(pk__in=busy)
        .only("name", "paused_reason")
        .order_by("-paused_reason", "name")[:24],
        "caps": _list_caps(),
        "throughput": _count_done_by_day(),
        "health": parts,
        "down": [part.name for part in parts if not part.ok],
        "events": Event.objects.defer("data").order_by("-pk")[:8],
    }
    return render(request, "ceo/overview.html", context)


def _list_live_runs() -> list[tuple[Run, str]]:
    """Each with the title of its task."""
    live = Run.objects.filter(status__in=Run.LIVE).select_related("agent")
    runs = list(
        live.only("kind", "subject", "status", "cost_usd", "created_at", "agent__name").order_by("created_at")[:20]
    )
    titles = dict(Task.objects.filter(pk__in=[run.task_id or 0 for run in runs]).values_list("pk", "title"))
    return [(run, titles.get(run.task_id or 0, "")) for run in runs]


def _list_caps() -> list[dict[str, Any]]:
    budgets = Budget.objects.exclude(period="").exclude(Q(key=DAY_OF_WORK) | Q(usd_limit=None))
    names = {DAY: "Today", MONTH: "This month"}
    return [
        {
            "name": names.get(budget.key) or budget.label.removeprefix("today's spend of ") + " today",
            "spent": 0 if budget.lapsed else budget.usd_spent,
            "limit": budget.usd_limit,
        }
        for budget in sorted(budgets, key=lambda budget: (budget.key not in names, budget.key))[:8]
    ]


def _count_done_by_day() -> list[tuple[str, int, str]]:
    days = last_days(DAYS)
    done = Task.objects.filter(status=Task.Status.DONE, finished_at__gte=start_of(days[0]))
    counts = dict(done.annotate(day=day_number("finished_at", days)).values_list("day").annotate(count=Count("*")))
    return [(f"{day.day} {day:%b}", counts.get(n, 0), f"{counts.get(n, 0):,} done") for n, day in enumerate(days, 1)]


@action
def stop_all(request: HttpRequest) -> str:
    pause.stop_all(by=OPERATOR)
    return "Stopped all agents."


@action
def resume_all(request: HttpRequest) -> str:
    pause.resume_all(by=OPERATOR)
    return "Resumed all agents."
