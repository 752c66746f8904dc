"""Raising a cap that has been reached, by changing whichever setting is behind it."""

from decimal import Decimal

from django.db import transaction

from agents.access.permissions import require_operator
from agents.models import Agent, Budget, Project, Run
from agents.money.budgets import DAY, DAY_OF_WORK, MONTH, WORK_SHARE, ExecutionLimits, standing_budgets, usual_limits
from agents.policies import change_policy
from agents.team import save_agent
from missioncontrol.actor import Actor
from missioncontrol.errors import Invalid, Refused
from missioncontrol.queue import wake_waiting_work
from missioncontrol.wording import dollars
from missions.models import Mission, Task
from missions.planning.decisions import MissionChanges, edit_mission
from missions.projects import save_project
from missions.tasks.decisions import TaskChanges, edit_task
from notifications.events import record_event
from notifications.kinds import Kind

DOLLAR_SETTINGS = {
    DAY: "max_daily_usd",
    DAY_OF_WORK: "max_daily_usd",
    MONTH: "max_monthly_usd",
    Run.Kind.EXECUTION: "max_run_usd",
    Run.Kind.REVIEW: "max_review_usd",
}


def setting_of(budget: Budget) -> Decimal:
    """The reached cap as the operator set it, in dollars or tokens."""
    usd, tokens = usual_limits(budget)
    limit = Decimal((tokens if budget.exhausted == Budget.Unit.TOKENS else usd) or 0)
    return limit / WORK_SHARE if budget.key == DAY_OF_WORK else limit


def suggest_more(budget: Budget) -> Decimal:
    """As much again as the reached cap allows, and enough to be of use."""
    if budget.exhausted == Budget.Unit.TOKENS:
        return Decimal(max(round(setting_of(budget)), 100_000))
    return max(round(setting_of(budget), 2), Decimal(1))


@transaction.atomic
def add_for_period(budget_id: int, amount: Decimal, *, by: Actor) -> str:
    """Raise a reached daily or monthly cap until its period turns, in the unit that ran out. Returns the sentence."""
    require_operator(by, "raises caps")
    key = Budget.objects.get(pk=budget_id).key
    together = standing_budgets([DAY, DAY_OF_WORK] if key in (DAY, DAY_OF_WORK) else [key])
    budgets = {budget.pk: budget for budget in together.select_for_update().order_by("pk")}
    if (reached := budgets.get(budget_id)) is None or not reached.exhausted or reached.lapsed:
        raise Refused("That cap holds nothing back any more.")
    tokens = reached.exhausted == Budget.Unit.TOKENS
    for budget in budgets.values():
        share = amount * WORK_SHARE if budget.key == DAY_OF_WORK else amount
        if tokens:
            budget.token_limit = (budget.token_limit or 0) + int(share)
            budget.tokens_extra += int(share)
        else:
            budget.usd_limit = (budget.usd_limit or 0) + share
            budget.usd_extra += share
        budget.exhausted = ""
        budget.save()
    added = f"{amount:,.0f} tokens" if tokens else dollars(amount)
    summary = f"Added {added} to the cap until the {reached.period} turns."
    record_event(Kind.POLICY_CHANGED, summary, by=by, budget=budget_id)
    wake_waiting_work()
    return summary


def raise_cap(budget_id: int, amount: Decimal, *, by: Actor) -> None:
    """`amount` is in the unit that ran out. The change lasts: it is not for today only."""
    budget = Budget.objects.get(pk=budget_id)
    if not budget.exhausted:
        raise Refused(f"The cap on {budget} holds nothing back any more.")
    if amount <= setting_of(budget):
        raise Invalid(amount="Give more than the present cap.")
    owner, _, pk = budget.key.partition(":")
    if budget.exhausted == Budget.Unit.TOKENS:
        change_policy(ExecutionLimits, {"max_daily_tokens" if budget.period else "max_run_tokens": int(amount)}, by=by)
    elif budget.key in DOLLAR_SETTINGS:
        change_policy(ExecutionLimits, {DOLLAR_SETTINGS[budget.key]: amount}, by=by)
    elif owner == "task":
        edit_task(Task.objects.get(budget=budget).pk, TaskChanges(max_usd=amount), by=by)
    elif owner == "mission":
        edit_mission(Mission.objects.get(budget=budget).pk, MissionChanges(max_usd=amount), by=by)
    elif owner == "agent":
        agent = Agent.objects.get(pk=pk)
        agent.max_daily_usd = amount
        save_agent(agent, by=by)
    elif owner == "project":
        project = Project.objects.get(pk=pk)
        project.max_daily_usd = amount
        save_project(project, by=by)
    else:
        raise Refused(f"The cap on {budget} is changed in the execution limits.")
