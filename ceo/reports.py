"""The state of the operation in plain text, for a phone and for the CEO himself. No model is called."""

from collections import defaultdict
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.db.models import Count, Sum
from django.utils import timezone

from agents.models import Agent, Project, Run
from agents.money.budgets import DAY, MONTH, standing_budgets, start_of_today
from agents.policies import Locale
from ceo.inbox import TITLES, read_inbox
from ceo.overview import read_overview
from ceo.recap import read_recap
from missioncontrol.wording import dollars, word
from missions.models import Mission, Task
from missions.planning.reading import WHY_WAITING
from missions.scorecards import scorecards
from missions.story import Story

ROWS = 15
STORY_ENTRIES = 12
FIRES = ("blocked", "failed", "caps")


def word_status() -> str:
    overview = read_overview()
    return word(
        "ceo/reports/status.txt",
        overview=overview,
        tasks=_list_counts(overview.tasks),
        waiting=_list_counts({TITLES[kind].lower(): count for kind, count in overview.inbox.items()}),
        spent=_word_spend(overview.spend_today_usd, overview.max_daily_usd),
    )


def word_squad() -> str:
    return word("ceo/reports/squad.txt", squad=_describe_squad())


def word_missions() -> str:
    missions = Mission.objects.filter(status__in=[*Mission.OPEN, Mission.Status.FAILED])
    latest = list(missions.annotate(reason=WHY_WAITING).select_related("project", "budget").order_by("-pk")[:ROWS])
    tasks: dict[int, dict[str, int]] = defaultdict(dict)
    counted = Task.objects.filter(mission__in=latest).values_list("mission", "status").annotate(Count("pk"))
    for mission_id, status, count in counted:
        tasks[mission_id][status] = count
    rows = [(mission, _list_counts(tasks[mission.pk]), dollars(mission.cost_usd)) for mission in latest]
    return word("ceo/reports/missions.txt", rows=rows, unlisted=missions.count() - len(rows))


def word_project(project: Project) -> str:
    today = Run.objects.filter(project=project, created_at__gte=start_of_today()).aggregate(usd=Sum("cost_usd"))
    return word(
        "ceo/reports/project.txt",
        project=project,
        agents=", ".join(project.agents.order_by("pk").values_list("name", flat=True)),
        counts=_list_counts(dict(project.tasks.values_list("status").annotate(Count("pk")))),
        missions=project.missions.filter(status__in=Mission.OPEN).order_by("-pk")[:ROWS],
        tasks=project.tasks.filter(status__in=Task.OPEN).order_by("-updated_at")[:ROWS],
        spent=_word_spend(today["usd"] or Decimal(0), project.max_daily_usd),
    )


def word_costs() -> str:
    budgets = {budget.key: budget for budget in standing_budgets([DAY, MONTH])}
    today = Run.objects.filter(created_at__gte=start_of_today())
    spent = {
        key: _word_spend(Decimal(0) if budget.lapsed else budget.usd_spent, budget.usd_limit)
        for key, budget in budgets.items()
    }

    def by(field: str) -> list[tuple[str, str]]:
        sums = today.values_list(field).annotate(usd=Sum("cost_usd")).filter(usd__gt=0).order_by("-usd")
        return [(name or "No project", dollars(usd)) for name, usd in sums[:ROWS]]

    return word(
        "ceo/reports/costs.txt",
        day=spent.get(DAY, dollars(0)),
        month=spent.get(MONTH, dollars(0)),
        agents=by("agent__name"),
        projects=by("project__name"),
        unpriced=today.filter(unpriced=True).exists(),
    )


def word_story(story: Story) -> str:
    with timezone.override(Locale.current().zone):
        entries = story.entries[-STORY_ENTRIES:]
        earlier = len(story.entries) - len(entries)
        return word(
            "ceo/reports/story.txt", story=story, entries=entries, earlier=earlier, cost=dollars(story.cost_usd)
        )


def word_recap(since: datetime) -> str:
    with timezone.override(Locale.current().zone):
        return word("ceo/reports/recap.txt", **_describe_recap(since, 30))


def word_briefing(kind: str, period: timedelta) -> str:
    """Short enough for one message, and for a rewording that costs a cent."""
    counts = read_overview().inbox
    sections = read_inbox({name: counts[name] for name in ("proposals", *FIRES)}, 3)
    others = {TITLES[name].lower(): count for name, count in counts.items() if name not in ("proposals", *FIRES)}
    return word(
        "ceo/reports/briefing.txt",
        kind=kind,
        fires=[section for section in sections if section.kind in FIRES],
        proposals=[section for section in sections if section.kind == "proposals"],
        others=_list_counts(others),
        squad=_describe_squad()[:8],
        scores=_describe_scores(timezone.now() - period) if kind == "weekly" else [],
        **_describe_recap(timezone.now() - period, 6),
    )


def _describe_recap(since: datetime, limit: int) -> dict[str, Any]:
    recap = read_recap(since, limit)
    return {"recap": recap, "spent": dollars(recap.spend_usd)}


def _describe_scores(since: datetime) -> list[dict[str, Any]]:
    return [
        {
            "card": card,
            "cost": "unpriced" if card.unpriced else f"{dollars(card.cost_per_landed_usd or 0)} each",
            "minutes": round((card.median_seconds_to_land or 0) / 60),
        }
        for card in scorecards(since)[:5]
    ]


def _describe_squad() -> list[tuple[Agent, str]]:
    doing = defaultdict(list)
    for agent_id, kind, subject in Run.objects.filter(status__in=Run.LIVE).values_list("agent", "kind", "subject"):
        doing[agent_id].append(f"{kind} of {subject.replace(':', ' ')}" if subject.startswith("task:") else kind)

    def describe(agent: Agent) -> str:
        if agent.paused_reason:
            return f"paused. {agent.paused_reason}"
        return ", ".join(doing[agent.pk]) or ("idle" if agent.worker_enabled else "takes no tasks")

    return [(agent, describe(agent)) for agent in Agent.objects.order_by("pk")]


def _list_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {count}" for name, count in counts.items() if count)


def _word_spend(spent: Decimal, cap: Decimal | None) -> str:
    return dollars(spent) if cap is None else f"{dollars(spent)} of {dollars(cap)}"
