"""What an agent's program is told of Mission Control: its address, the run's token, and how to reach a model."""

from dataclasses import replace

from django.conf import settings

from agents.access.tokens import token_of
from agents.models import Provider, Run
from agents.runtimes.assignment import Context
from agents.sandbox import Sandbox
from agents.sandbox.package_settings import read_proxies


def gateway_url() -> str:
    return f"{settings.HOME.url()}/gateway"


def mcp_url() -> str:
    return f"{settings.HOME.url()}/mcp"


def connected(sandbox: Sandbox, context: Context) -> Sandbox:
    """The sandbox with the network, and with the variables that every kind of program gets."""
    run, proxies = context.run, read_proxies()
    env = {"MISSIONCONTROL_URL": settings.HOME.url(), "MISSIONCONTROL_TOKEN": token_of(run), **_model_variables(run)}
    if proxies:
        direct = ",".join(filter(None, [proxies.get("no_proxy") or proxies.get("NO_PROXY"), "127.0.0.1,localhost"]))
        env |= {"no_proxy": direct, "NO_PROXY": direct}
    return replace(sandbox, env={**sandbox.env, **env, **context.assignment.env}, network=True)


def _model_variables(run: Run) -> dict[str, str]:
    env = {"MISSIONCONTROL_MODEL": run.model} if run.model else {}
    if run.provider is None:
        return env | ({"MISSIONCONTROL_CREDENTIAL": run.agent.credential} if run.agent.credential else {})
    if run.provider.kind != Provider.Kind.OPENAI:
        env |= {"ANTHROPIC_BASE_URL": gateway_url(), "ANTHROPIC_API_KEY": token_of(run)}
    if run.provider.kind != Provider.Kind.ANTHROPIC:
        env |= {"OPENAI_BASE_URL": f"{gateway_url()}/v1", "OPENAI_API_KEY": token_of(run)}
    return env
