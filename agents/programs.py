"""The agent programs that Mission Control knows, and which of them this machine has."""

import shutil
from dataclasses import dataclass

from agents.models import Agent, Provider
from missioncontrol.errors import Invalid

Runtime, Kind = Agent.Runtime, Provider.Kind

# The providers whose API each runtime speaks. Any other runtime can use them all.
PROVIDER_KINDS: dict[str, tuple[str, ...]] = {
    Runtime.CLAUDE_CODE: (Kind.ANTHROPIC, Kind.OPENAI_COMPATIBLE, Kind.OLLAMA),
    Runtime.CODEX: (Kind.OPENAI, Kind.OPENAI_COMPATIBLE, Kind.OLLAMA),
}
ON_A_DEFAULT_PROVIDER = (Runtime.BUILTIN, *PROVIDER_KINDS)


@dataclass(frozen=True)
class AgentProgram:
    """`runtime` and `command` are what to give an agent. `credential` says how to get one for a subscription."""

    name: str
    executable: str
    runtime: str
    command: str
    install: str
    credential: str = ""

    @property
    def path(self) -> str | None:
        """Where it is installed, if it is."""
        return shutil.which(self.executable)


AGENT_PROGRAMS = (
    AgentProgram(
        "Claude Code",
        "claude",
        Runtime.CLAUDE_CODE,
        "",
        "npm install --global @anthropic-ai/claude-code",
        "Run `claude setup-token`.",
    ),
    AgentProgram(
        "Codex",
        "codex",
        Runtime.CODEX,
        "",
        "npm install --global @openai/codex",
        "Create a Codex access token in the admin console of a ChatGPT Business or Enterprise workspace.",
    ),
    AgentProgram("opencode", "opencode", Runtime.ACP, "opencode acp", "npm install --global opencode-ai"),
)


def missing_program(agent: Agent) -> AgentProgram | None:
    """The known program that the agent runs, if it is not installed."""
    known = (each for each in AGENT_PROGRAMS if (each.runtime, each.command) == (agent.runtime, agent.command.strip()))
    return next((program for program in known if not program.path), None)


def default_provider(agent: Agent) -> Provider | None:
    """The oldest provider that suits an agent which names none, unless it brings its own account."""
    providers = Provider.objects.order_by("pk")
    if agent.runtime == Runtime.BUILTIN:
        return providers.first()
    if agent.runtime in PROVIDER_KINDS and not agent.credential:
        return providers.filter(kind=PROVIDER_KINDS[agent.runtime][0]).first()
    return None


def check_runtime(agent: Agent) -> None:
    """Refuse settings with which the agent's runtime could never work."""
    if agent.runtime in (Runtime.COMMAND, Runtime.ACP) and not agent.command.strip():
        raise Invalid(command=f"An agent with the {agent.runtime} runtime needs a command.")
    if agent.credential and agent.runtime == Runtime.BUILTIN:
        raise Invalid(credential="The built-in agent uses a provider's API key, and cannot use a subscription.")
    if agent.credential and agent.provider:
        raise Invalid(credential="Give a provider or a credential, not both.")
    for field in ("provider", "fallback_provider"):
        provider = getattr(agent, field)
        if provider and provider.kind not in PROVIDER_KINDS.get(agent.runtime, Kind.values):
            raise Invalid(**{field: f"{agent.get_runtime_display()} does not speak the API of {provider}."})
