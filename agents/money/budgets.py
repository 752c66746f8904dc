"""The caps, and the budgets that carry them."""

from datetime import datetime, time, timedelta
from decimal import Decimal

from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import Field

from agents.models import Agent, Budget, Project, Run
from agents.policies import Count, Locale, Policy, Positive
from missioncontrol.validation import Dollars

DAY = "day"
DAY_OF_WORK = "day:work"
MONTH = "month"
WORK_SHARE = Decimal("0.95")  # The rest is kept so that the operator can still ask what happened.


class ExecutionLimits(Policy):
    name = "execution_limits"

    max_concurrent_runs: Count = Field(8, description="Runs at once, not counting chat.")
    max_daily_runs_per_agent: Count = Field(500, description="Runs that one agent may start in a day.")
    max_daily_tokens: Count = Field(20_000_000, description="Tokens a day, not counting cache reads.")
    max_daily_usd: Dollars = Field(Decimal(10), description="Dollars a day, of which 5% is kept for your chats.")
    max_monthly_usd: Dollars = Field(Decimal(300), description="Dollars a calendar month.")
    max_task_usd: Dollars | None = Field(None, description="Dollars for a new task that names no cap of its own.")
    max_run_usd: Dollars = Field(Decimal(2), description="Dollars for one execution run or think cycle.")
    max_review_usd: Dollars = Field(Decimal(1), description="Dollars for one review.")
    max_chat_usd: Dollars = Field(Decimal("0.50"), description="Dollars for one chat message.")
    max_voice_usd: Dollars = Field(Decimal("0.02"), description="Dollars for one rewrite in the CEO's voice.")
    max_run_tokens: Count = Field(2_000_000, description="Tokens for one run, which also stops unpriced models.")
    max_run_minutes: Positive = Field(60, description="Minutes for one run.")
    max_idle_minutes: Positive = Field(15, description="Minutes that an agent's program may stay silent.")
    max_attempts: Positive = Field(3, description="Failed attempts before a task fails for good.")

    def usd_for(self, kind: str) -> Decimal:
        caps: dict[str, Decimal] = {
            Run.Kind.REVIEW: self.max_review_usd,
            Run.Kind.CHAT: self.max_chat_usd,
            Run.Kind.SUMMARY: self.max_chat_usd,
            Run.Kind.VOICE: self.max_voice_usd,
        }
        return caps.get(kind, self.max_run_usd)

    def apply(self) -> None:
        # Budgets are locked in id order everywhere.
        list(standing_budgets([DAY, DAY_OF_WORK, MONTH]).select_for_update().order_by("pk"))
        _set_standing(DAY, "today's spend", Budget.Period.DAY, self.max_daily_usd, self.max_daily_tokens)
        _set_standing(
            DAY_OF_WORK,
            "today's work, which is the daily cap less the share kept for chat",
            Budget.Period.DAY,
            self.max_daily_usd * WORK_SHARE,
            int(self.max_daily_tokens * WORK_SHARE),
        )
        _set_standing(MONTH, "this month's spend", Budget.Period.MONTH, self.max_monthly_usd)
        live = Run.objects.filter(status__in=Run.LIVE).values_list("budget_ids", flat=True)
        in_use = Q(pk__in=[own for own, *_ in live], exhausted="")
        for kind in Run.Kind.values:
            usd, tokens = self.usd_for(kind), self.max_run_tokens
            raised = Q(exhausted="usd", usd_limit__lt=usd) | Q(exhausted="tokens", token_limit__lt=tokens)
            Budget.objects.filter(raised | in_use, key=kind).update(exhausted="", usd_limit=usd, token_limit=tokens)


def key_of(owner: Agent | Project) -> str:
    return f"{owner._meta.model_name}:{owner.pk}"


def standing_budgets(keys: list[str]) -> QuerySet[Budget]:
    return Budget.objects.filter(key__in=keys).exclude(period="")


def standing_keys(agent: Agent, project: Project | None, *, for_operator: bool = False) -> list[str]:
    """The daily and monthly budgets that a run draws on."""
    keys = [DAY, MONTH, key_of(agent)]
    return keys + ([] if for_operator else [DAY_OF_WORK]) + ([key_of(project)] if project else [])


def set_daily_cap(owner: Agent | Project) -> None:
    _set_standing(key_of(owner), f"today's spend of {owner.name}", Budget.Period.DAY, owner.max_daily_usd)


def set_limit(budget_id: int, usd: Decimal | None) -> None:
    """Change the cap of a task or a mission. Work that it held may try again."""
    Budget.objects.filter(pk=budget_id).exclude(usd_limit=usd).update(usd_limit=usd, exhausted="")


def _set_standing(key: str, label: str, period: str, usd: Decimal | None, tokens: int | None = None) -> None:
    budget = standing_budgets([key]).select_for_update().first() or Budget(
        key=key, period=period, resets_at=end_of(period)
    )
    if usual_limits(budget) != (usd, tokens):
        budget.exhausted = ""
        _set_limits(budget, usd, tokens)
    budget.label = label
    budget.save()


def usual_limits(budget: Budget) -> tuple[Decimal | None, int | None]:
    """In dollars and in tokens, without what was added for this period."""
    usd, tokens = budget.usd_limit, budget.token_limit
    return usd and usd - budget.usd_extra, tokens and tokens - budget.tokens_extra


def _set_limits(budget: Budget, usd: Decimal | None, tokens: int | None) -> None:
    budget.usd_limit, budget.token_limit, budget.usd_extra, budget.tokens_extra = usd, tokens, Decimal(0), 0


def turn_period(budget: Budget) -> None:
    """Start a locked budget's next period, if that is due. Calls in flight keep their reservations."""
    if budget.lapsed:
        budget.usd_spent, budget.tokens_spent, budget.exhausted = Decimal(0), 0, ""
        budget.resets_at = end_of(budget.period)
        _set_limits(budget, *usual_limits(budget))
        budget.save()


def start_of_today() -> datetime:
    zone = Locale.current().zone
    return datetime.combine(timezone.localdate(timezone=zone), time(), zone)


def end_of(period: str) -> datetime:
    today = start_of_today()
    if period == Budget.Period.DAY:
        return today + timedelta(days=1)
    return (today.replace(day=1) + timedelta(days=32)).replace(day=1)
