"""The settings that opencode needs as an ACP agent. The protocol has no way to name a model or to turn updates off."""

import json
import secrets

from agents.llm import rates_for
from agents.llm.types import Json
from agents.models import Provider, Run
from agents.runtimes.environment import gateway_url
from agents.runtimes.program import SERVER

ALWAYS_OFF = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
REPOSITORY_FEATURES = ("PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS")
PACKAGES: dict[str, str] = {Provider.Kind.ANTHROPIC: "@ai-sdk/anthropic", Provider.Kind.OPENAI: "@ai-sdk/openai"}


def opencode_variables(run: Run, *, trusts_repository: bool) -> dict[str, str]:
    config: Json = {
        "share": "disabled",
        "snapshot": False,
        "agent": {"title": {"disable": True}},
        "permission": {"edit": "ask", "bash": "ask", "webfetch": "ask", "question": "deny"},
        "experimental": {"continue_loop_on_deny": True},
        **_model(run),
    }
    off = ALWAYS_OFF if trusts_repository else (*ALWAYS_OFF, *REPOSITORY_FEATURES)
    return {
        **{f"OPENCODE_DISABLE_{feature}": "1" for feature in off},
        "OPENCODE_PURE": "1",
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_SERVER_PASSWORD": secrets.token_hex(16),  # It listens on a port, which is open without one.
    }


def _model(run: Run) -> Json:
    if run.provider is None:
        return {"model": run.model} if run.model else {}
    rates = rates_for(run.provider.kind, run.model, run.provider.prices)
    provider = {
        "npm": PACKAGES.get(run.provider.kind, "@ai-sdk/openai-compatible"),
        "options": {"baseURL": f"{gateway_url()}/v1", "apiKey": "{env:MISSIONCONTROL_TOKEN}"},
        "models": {run.model: {"limit": {"context": rates.context_window, "output": rates.max_output}}},
    }
    model = f"{SERVER}/{run.model}"
    return {"provider": {SERVER: provider}, "enabled_providers": [SERVER], "model": model, "small_model": model}
