"""Trying what agents depend on. Each failure says how to fix it."""

from agents.llm import ModelError, list_models
from agents.models import Agent, Provider
from agents.programs import AGENT_PROGRAMS, missing_program
from agents.redaction import Redactor
from agents.sandbox import SandboxUnavailable, backend_name
from missioncontrol.database import release_connection
from missioncontrol.health import Part
from missioncontrol.programs import DownloadFailed

NO_PROVIDER = (
    "There is no provider yet. Set ANTHROPIC_API_KEY, OPENAI_API_KEY or OLLAMA_HOST before `missioncontrol up`, "
    "or run `missioncontrol provider add`."
)


def check_sandbox() -> Part:
    try:
        return Part("sandbox", True, f"Commands run under {backend_name()}.")
    except (SandboxUnavailable, DownloadFailed) as error:
        return Part("sandbox", False, str(error))


def check_programs() -> Part:
    """No program is required. An agent whose program is missing is reported by `check_team`."""
    found = ", ".join(f"{program.name} at {program.path}" for program in AGENT_PROGRAMS if program.path)
    return Part("agent programs", True, f"Found {found}." if found else "None is installed, and none is required.")


def check_team() -> list[Part]:
    """Each provider, and each agent that has been paused. A team of outside programs needs no provider."""
    agents, providers = list(Agent.objects.order_by("pk")), list(Provider.objects.order_by("pk"))
    found = [check_provider(provider) for provider in providers]
    runtimes = {agent.runtime for agent in agents if agent.worker_enabled}
    if not providers and (not runtimes or Agent.Runtime.BUILTIN in runtimes):
        found.append(Part("providers", False, NO_PROVIDER))
    for agent in agents:
        if agent.paused_reason:
            found.append(Part(f"agent {agent}", False, f"{agent.paused_reason} Editing the agent ends its pause."))
        elif program := missing_program(agent):
            advice = f"{program.name} is not on the PATH. Install it with `{program.install}`."
            found.append(Part(f"agent {agent}", False, advice))
    return found


def check_provider(provider: Provider) -> Part:
    """Ask for its list of models, which proves the address and the key and costs nothing."""
    name = f"provider {provider}"
    release_connection()
    try:
        models = list_models(provider.endpoint)
    except ModelError as error:
        return Part(name, False, Redactor([provider.api_key])(str(error)))
    if not models:
        return Part(name, False, "It answers, but serves no model. Load one; for Ollama, run `ollama pull MODEL`.")
    return Part(name, True, f"It serves {', '.join(models[:5])}{f' and {len(models) - 5} more' if models[5:] else ''}.")
