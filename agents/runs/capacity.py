"""Whether an agent may start another run now, and with which model."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from django.conf import settings
from django.db.models import Count, F, Q
from django.utils import timezone

from agents.llm import rates_for, resolve_model
from agents.models import Agent, Budget, Host, Project, Provider, Run
from agents.money.budgets import DAY_OF_WORK, ExecutionLimits, standing_keys, start_of_today
from agents.policies import Policy
from agents.programs import default_provider
from agents.runs.hosts import MAIN_IS_GONE, find_shortage, live_hosts
from agents.runs.leases import this_host
from missioncontrol.database import lock_until_commit

STOPPED = "All agents are stopped. `missioncontrol resume` restarts them."
CONVERSATIONAL = (Run.Kind.CHAT, Run.Kind.VOICE, Run.Kind.SUMMARY)


class Pause(Policy):
    name = "pause"
    editable = False

    stopped: bool = False


@dataclass(frozen=True)
class Verdict:
    allowed: bool = True
    gate: str = ""
    reason: str = ""


def _refuse(gate: str, reason: str) -> Verdict:
    return Verdict(False, gate, reason)


@dataclass(frozen=True)
class ModelChoice:
    provider: Provider | None
    model: str


def choose_model(agent: Agent, *, after_failure: bool = False) -> ModelChoice:
    """The agent's model, or its second one if the first one's provider is paused or the last attempt failed."""
    provider = agent.provider or default_provider(agent)
    if provider is None:
        return ModelChoice(None, agent.model)
    second = agent.fallback_provider or provider
    if (
        (agent.fallback_provider or agent.fallback_model)
        and (provider.rate_limited or after_failure)
        and not second.rate_limited
    ):
        return ModelChoice(second, resolve_model(second.kind, agent.fallback_model))
    return ModelChoice(provider, resolve_model(provider.kind, agent.model))


class Capacity:
    """The room for new runs. Make it inside the transaction that queues them; one such goes at a time."""

    def __init__(self) -> None:
        lock_until_commit("capacity")
        self.limits = ExecutionLimits.current()
        live = Run.objects.filter(status__in=Run.LIVE).exclude(kind__in=CONVERSATIONAL)
        self.live = Counter(live.values_list("agent_id", flat=True))
        self._claimed: Counter[int] = Counter()

    def check(self, agent: Agent, project: Project | None) -> Verdict:
        """Ask each gate in turn, stopping at the first refusal."""
        if not (verdict := self._reach(project)).allowed:
            return verdict
        gates = (self._pause, self._concurrent_runs, self._daily_runs, self._daily_tokens, self._model)
        for gate in gates:
            if not (verdict := gate(agent)).allowed:
                return verdict
        return self._room_and_dollars(agent, project)

    def check_chat(self, agent: Agent, project: Project | None) -> Verdict:
        """The gates for a turn that the operator is not waiting for. It takes none of the places for runs."""
        for gate in (self._pause, self._daily_tokens, self._model):
            if not (verdict := gate(agent)).allowed:
                return verdict
        return self._room_and_dollars(agent, project)

    def claim(self, agent: Agent) -> None:
        self.live[agent.pk] += 1
        self._claimed[agent.pk] += 1

    def _pause(self, agent: Agent) -> Verdict:
        if self._stopped:
            return _refuse("stopped", STOPPED)
        if agent.paused_reason:
            return _refuse("agent_paused", f"{agent.name} is paused: {agent.paused_reason}")
        return Verdict()

    def _concurrent_runs(self, agent: Agent) -> Verdict:
        # Runs leave worker threads free for chat, merges and the sweep, whatever the policy allows.
        limit = min(self.limits.max_concurrent_runs, settings.WORKER_THREADS // 2 * max(len(self._hosts), 1))
        if self.live.total() >= limit:
            return _refuse(
                "concurrent_runs", f"All {limit} places for concurrent runs (max_concurrent_runs) are taken."
            )
        if self.live[agent.pk] >= agent.max_concurrent_runs:
            return _refuse(
                "concurrent_runs", f"{agent.name} is busy (max_concurrent_runs is {agent.max_concurrent_runs})."
            )
        return Verdict()

    def _daily_runs(self, agent: Agent) -> Verdict:
        limit = self.limits.max_daily_runs_per_agent
        if self._runs_today.get(agent.pk, 0) + self._claimed[agent.pk] >= limit:
            return _refuse("daily_runs", f"{agent.name} has had its {limit} daily runs (max_daily_runs_per_agent).")
        return Verdict()

    def _daily_tokens(self, _: Agent) -> Verdict:
        budget = self._full_budgets.get(DAY_OF_WORK)
        if budget and (budget.exhausted == Budget.Unit.TOKENS or budget.tokens_spent >= (budget.token_limit or 0)):
            limit = self.limits.max_daily_tokens
            return _refuse("daily_tokens", f"The cap of {limit:,} daily tokens (max_daily_tokens) is reached.")
        return Verdict()

    def _model(self, agent: Agent) -> Verdict:
        provider = choose_model(agent).provider
        if provider is None and agent.runtime == Agent.Runtime.BUILTIN:
            return _refuse("provider", f"{agent.name} has no model. Add a provider, or start with an API key set.")
        if (account := provider or agent).rate_limited:
            until = f"{account.paused_until:%Y-%m-%d %H:%M} UTC"
            return _refuse("rate_limit", f"{account.name} has hit a rate limit, and is paused until {until}.")
        return Verdict()

    def _reach(self, project: Project | None) -> Verdict:
        stranded = settings.JOINED and not self._hosts_for(project)
        return _refuse("host", MAIN_IS_GONE) if stranded and _is_on_path(project) else Verdict()

    def _room_and_dollars(self, agent: Agent, project: Project | None) -> Verdict:
        room = self._room(project)
        return self._dollars(agent, project) if room.allowed else room

    def _room(self, project: Project | None) -> Verdict:
        """Whether any host that can have the project has the disk and memory."""
        others = [host for host in self._hosts_for(project) if host.key != this_host()]
        if any(not host.shortage for host in others):
            return Verdict()
        if others and settings.JOINED and _is_on_path(project):
            return _refuse("host", others[0].shortage)
        return self._machine_verdict

    def _hosts_for(self, project: Project | None) -> list[Host]:
        return [host for host in self._hosts if host.main or not _is_on_path(project)]

    def _dollars(self, agent: Agent, project: Project | None) -> Verdict:
        for key in standing_keys(agent, project):
            budget = self._full_budgets.get(key)
            if budget and (budget.exhausted == Budget.Unit.TOKENS or (budget.exhausted and _costs_money(agent))):
                return _refuse("spend_cap", budget.refusal)
        return Verdict()

    @cached_property
    def _stopped(self) -> bool:
        return Pause.current().stopped

    @cached_property
    def _runs_today(self) -> dict[int, int]:
        today = Run.objects.filter(created_at__gte=start_of_today()).exclude(kind__in=CONVERSATIONAL)
        return dict(today.exclude(ending=Run.Ending.RATE_LIMIT).values_list("agent_id").annotate(Count("pk")))

    @cached_property
    def _full_budgets(self) -> dict[str, Budget]:
        full = ~Q(exhausted="") | Q(tokens_spent__gte=F("token_limit"))
        return {
            budget.key: budget
            for budget in Budget.objects.filter(full, resets_at__gt=timezone.now()).exclude(period="")
        }

    @cached_property
    def _machine_verdict(self) -> Verdict:
        return _refuse(*shortage) if (shortage := find_shortage()) else Verdict()

    @cached_property
    def _hosts(self) -> list[Host]:
        return live_hosts()


def _is_on_path(project: Project | None) -> bool:
    return project is not None and project.repo.startswith("/")


def _costs_money(agent: Agent) -> bool:
    choice = choose_model(agent)
    if choice.provider is None:
        return False
    rates = rates_for(choice.provider.kind, choice.model, choice.provider.prices)
    return bool(rates.worst_input or rates.worst_output)
