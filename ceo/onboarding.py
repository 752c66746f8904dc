"""The first run. Its progress is read from the team itself: the chosen model is the CEO's, and the starters copy it."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from django.db import transaction

from agents.diagnosis import check_provider
from agents.llm import ModelError, list_models, resolve_model
from agents.models import Agent, Project, Provider
from agents.money.budgets import ExecutionLimits
from agents.policies import change_policy
from agents.starter import ensure_ceo, hire_starter_team
from agents.team import prepare_provider, save_agent, save_provider
from missioncontrol.actor import Actor
from missioncontrol.errors import Refused
from missioncontrol.validation import require_valid

MODEL_FIELDS = ("runtime", "provider", "model", "credential")


@dataclass(frozen=True)
class Progress:
    connected: Agent | None
    project: Project | None
    team: list[Agent]

    @property
    def step(self) -> int:
        """From 1. Step 4 is the first task."""
        return 4 if self.team else 1 if not self.connected else 3 if self.project else 2


def read_progress() -> Progress:
    agents = Agent.objects.select_related("provider").order_by("pk")
    project = Project.objects.select_related("dry_run").order_by("pk").first()
    team = list(agents.filter(projects__isnull=False).distinct())
    staffed = any(agent.worker_enabled for agent in team)
    connected = next((agent for agent in agents if agent.provider or agent.credential), None)
    return Progress(connected, project, team if staffed else [])


def connect_provider(provider: Provider, model: str, daily_usd: Decimal, *, by: Actor) -> str:
    """Nothing is stored unless the provider answers. Returns what it said."""
    prepare_provider(provider)
    require_valid(provider)
    if not (part := check_provider(provider)).ok:
        raise Refused(part.detail)
    if not resolve_model(provider.kind, model):
        try:
            model = list_models(provider.endpoint)[0]
        except ModelError as error:
            raise Refused(str(error)) from None
    with transaction.atomic():
        _choose(daily_usd, by, provider=save_provider(provider, by=by), model=model)
    return part.detail


@transaction.atomic
def connect_program(runtime: str, credential: str, model: str, daily_usd: Decimal, *, by: Actor) -> None:
    _choose(daily_usd, by, runtime=runtime, credential=credential, model=model)


def _choose(daily_usd: Decimal, by: Actor, **chosen: Any) -> None:
    _copy_model(Agent(**chosen), ensure_ceo(), by)
    change_policy(ExecutionLimits, {"max_daily_usd": daily_usd}, by=by)


@transaction.atomic
def hire_team(*, by: Actor) -> None:
    progress = read_progress()
    if not progress.connected or not progress.project:
        raise Refused("Connect a model and add a repository first.")
    for agent in Agent.objects.filter(name__in=hire_starter_team(progress.project, by=by).created):
        _copy_model(progress.connected, agent, by)


def _copy_model(source: Agent, agent: Agent, by: Actor) -> None:
    for name in MODEL_FIELDS:
        setattr(agent, name, getattr(source, name))
    save_agent(agent, by=by)
