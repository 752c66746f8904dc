"""Saving and removing providers and agents."""

import os
from collections.abc import Iterable, Iterator

from django.db import models, transaction
from django.db.models import Q
from pydantic import Field

from agents.access.permissions import Grants, require_operator
from agents.memory.notes import reattach_notes
from agents.models import Agent, Project, Provider, Run
from agents.money.allowances import STANDING_SIZE, open_allowance
from agents.money.budgets import key_of, set_daily_cap, standing_budgets
from agents.policies import Count
from agents.programs import ON_A_DEFAULT_PROVIDER, check_runtime
from missioncontrol.actor import SYSTEM, Actor
from missioncontrol.database import lock_until_commit
from missioncontrol.errors import Invalid, Refused
from missioncontrol.queue import wake_waiting_work
from missioncontrol.validation import Dollars, Input, parse, save_valid
from notifications.events import record_event
from notifications.kinds import Kind


class Price(Input):
    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    context_window: Count | None = Field(None, ge=1024)


class _Prices(Input):
    prices: dict[str, Price]


class _Overrides(Input):
    permissions: Grants


@transaction.atomic
def save_provider(provider: Provider, *, by: Actor) -> Provider:
    """Only the edited fields change. It also ends the pause that the provider had when it was read."""
    require_operator(by, "sets up providers")
    lock_until_commit("team")
    provider.paused_until = None
    provider.catch_up()
    prepare_provider(provider)
    save_valid(provider)
    on_it = Q(provider=provider) | Q(fallback_provider=provider) | Q(provider=None, runtime__in=ON_A_DEFAULT_PROVIDER)
    Agent.objects.filter(on_it).update(paused_reason="")
    record_event(Kind.PROVIDER_SAVED, f"Saved the provider {provider}.", by=by)
    wake_waiting_work()
    return provider


def prepare_provider(provider: Provider) -> None:
    """Tidy its fields, and refuse those with which it could never work."""
    provider.api_key = provider.api_key.strip()
    provider.prices = parse(_Prices, {"prices": provider.prices}).model_dump(mode="json", exclude_none=True)["prices"]
    if provider.kind == Provider.Kind.OPENAI_COMPATIBLE and not provider.base_url:
        raise Invalid(base_url="An OpenAI-compatible provider needs the address of its server.")
    if provider.kind in (Provider.Kind.ANTHROPIC, Provider.Kind.OPENAI) and not (provider.api_key or provider.base_url):
        raise Invalid(api_key=f"{provider.get_kind_display()} needs an API key.")


def read_provider_variables() -> Iterator[tuple[str, str, dict[str, str]]]:
    """Each variable that is set, with its provider's kind and fields."""
    for kind, variable in (("anthropic", "ANTHROPIC_API_KEY"), ("openai", "OPENAI_API_KEY"), ("ollama", "OLLAMA_HOST")):
        if not (value := os.environ.get(variable, "").strip()):
            continue
        if kind == Provider.Kind.OLLAMA:
            yield variable, kind, {"base_url": _ollama_url(value)}
        else:  # A key that is meant for a proxy must not be sent to the vendor.
            yield variable, kind, {"api_key": value, "base_url": os.environ.get(f"{kind.upper()}_BASE_URL", "").strip()}


def add_providers_from_environment() -> None:
    """Each variable sets up its provider, and keeps its key or address current."""
    for variable, kind, wanted in read_provider_variables():
        _adopt_variable(variable, kind, wanted)


@transaction.atomic
def _adopt_variable(variable: str, kind: str, wanted: dict[str, str]) -> None:
    lock_until_commit("team")
    provider = Provider.objects.filter(variable=variable).first()
    if provider is None:
        taken = Provider.objects.filter(name__iexact=kind).exists()
        provider = Provider(name=variable if taken else kind, kind=kind, variable=variable)
    if any(getattr(provider, name) != setting for name, setting in wanted.items()):
        vars(provider).update(wanted)
        save_provider(provider, by=SYSTEM)


def _ollama_url(host: str) -> str:
    """Ollama's own programs accept a bare host, with or without a port."""
    if "://" in host:
        return host
    return f"http://{host}" if host.rpartition(":")[2].isdigit() else f"http://{host}:11434"


@transaction.atomic
def save_agent(agent: Agent, *, projects: Iterable[Project] | None = None, by: Actor) -> Agent:
    """Only the edited fields change. It also ends the pause that the agent had when it was read, as its repair."""
    require_operator(by, "changes agents")
    lock_until_commit("team")
    agent.paused_reason, agent.paused_until = "", None
    agent.catch_up()
    agent.permissions = parse(_Overrides, {"permissions": agent.permissions}).model_dump(mode="json")["permissions"]
    agent.credential = agent.credential.strip()
    check_runtime(agent)
    _refuse_cycle(agent)
    if agent.pk is None:
        agent.allowance = open_allowance(f"what {agent.name[:100]} does with a lasting token", STANDING_SIZE)
    save_valid(agent)
    if projects is not None:
        agent.projects.set(projects)
    set_daily_cap(agent)
    reattach_notes(agent)
    record_event(Kind.AGENT_SAVED, f"Saved the agent {agent}.", about=agent, by=by)
    wake_waiting_work()
    return agent


def _refuse_cycle(agent: Agent) -> None:
    managers = dict(Agent.objects.values_list("pk", "reports_to"))
    manager = agent.reports_to_id
    while manager is not None:
        if manager == agent.pk:
            raise Invalid(reports_to=f"{agent.name} would be their own manager, directly or through others.")
        manager = managers.get(manager)


def pause_agent(run: Run, reason: str) -> None:
    """Give a broken agent no more work until the operator edits it or its provider, or retries one of its tasks."""
    if Agent.objects.filter(pk=run.agent_id, paused_reason="").update(paused_reason=reason):
        record_event(Kind.AGENT_PAUSED, f"{run.agent} is paused: {reason}", about=run)


@transaction.atomic
def remove(row: models.Model, *, by: Actor) -> None:
    """Delete a provider, agent, project or token, unless history or another setting depends on it."""
    require_operator(by, "removes things")
    lock_until_commit("team")
    described = f"the {row._meta.verbose_name} {row}"
    own_budgets = standing_budgets([key_of(row)] if isinstance(row, Agent | Project) else [])
    try:
        row.delete()
    except models.ProtectedError as error:
        users = sorted({str(user._meta.verbose_name_plural) for user in error.protected_objects})
        raise Refused(f"Cannot remove {described}: {' and '.join(users)} refer to it.", gate="in_use") from None
    own_budgets.delete()
    record_event(Kind.REMOVED, f"Removed {described}.", by=by)
