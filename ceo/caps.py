"""Raising a cap that has been reached, by changing whichever setting is behind it."""

from decimal import Decimal

from agents.models import Agent, Budget, Project, Run
from agents.money.budgets import DAY, DAY_OF_WORK, MONTH, WORK_SHARE, ExecutionLimits
from agents.policies import change_policy
from agents.team import save_agent
from missioncontrol.actor import Actor
from missioncontrol.errors import Invalid, Refused
from missions.models import Mission, Task
from missions.planning.decisions import MissionChanges, edit_mission
from missions.projects import save_project
from missions.tasks.decisions import TaskChanges, edit_task

DOLLAR_SETTINGS = {
    DAY: "max_daily_usd",
    DAY_OF_WORK: "max_daily_usd",
    MONTH: "max_monthly_usd",
    Run.Kind.EXECUTION: "max_run_usd",
    Run.Kind.REVIEW: "max_review_usd",
}


def setting_of(budget: Budget) -> Decimal:
    """The reached cap as the operator set it, in dollars or tokens."""
    limit = Decimal((budget.token_limit if budget.exhausted == Budget.Unit.TOKENS else budget.usd_limit) or 0)
    return limit / WORK_SHARE if budget.key == DAY_OF_WORK else limit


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
