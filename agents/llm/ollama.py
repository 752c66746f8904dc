"""Keep Ollama from silently dropping the start of a prompt that outgrows its context.

Its Chat Completions API can neither size the context nor forbid the cut. Its own API can forbid it, so a prompt
that may not fit is tried there first, for one token. Ollama caches the prompt, so the real call does not read it again.
"""

import json
from dataclasses import replace

from agents.llm.connection import Connection
from agents.llm.turns import request_bytes
from agents.llm.types import Json, ModelError, Request

# Below this, compacting a transcript frees too little room to get work done.
USEFUL_CONTEXT = 8192
LEAST_ROOM = 64


async def fit_context(connection: Connection, request: Request, body: Json) -> Request:
    """Return the request with an output limit that the context has room for, or refuse it."""
    api = str(connection.url).removesuffix("/v1") + "/api"
    window = await _context_window(connection, api, request.model)
    if window is None or request_bytes(request) + request.max_output <= window:
        return request
    trial = {
        "model": request.model,
        "messages": [*map(_native_message, body["messages"])],
        "tools": body.get("tools", []),
        "truncate": False,
        "stream": False,
        "options": {"num_predict": 1},
    }
    try:
        room = window - (await connection.post(f"{api}/chat", trial)).json()["prompt_eval_count"]
    except ModelError as error:
        if error.failure != "context_full":
            raise
        room = 0
    if room < min(LEAST_ROOM, request.max_output):
        raise ModelError(
            f"The prompt does not fit the context of {window:,} tokens that Ollama gives {request.model}. "
            "Start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more, or raise the model's num_ctx.",
            "context_full" if window >= USEFUL_CONTEXT else "configuration",
            rejected=True,
        )
    return replace(request, max_output=min(request.max_output, room))


async def _context_window(connection: Connection, api: str, model: str) -> int | None:
    """Only a loaded model has a known context. None for a cloud model, or behind a proxy that passes only /v1."""
    try:
        if window := await _loaded_window(connection, api, model):
            return window
        await connection.post(f"{api}/chat", {"model": model, "messages": [], "stream": False})
        return await _loaded_window(connection, api, model)
    except ModelError as error:
        if error.failure != "configuration":
            raise
        return None  # The real call reports a missing model or a bad key.


async def _loaded_window(connection: Connection, api: str, model: str) -> int | None:
    names = (model.lower(), f"{model.lower()}:latest")
    loaded = (await connection.get(f"{api}/ps")).json().get("models") or ()
    return next((entry.get("context_length") for entry in loaded if entry["name"].lower() in names), None)


def _native_message(message: Json) -> Json:
    calls = [
        {"id": call["id"], "function": {**call["function"], "arguments": json.loads(call["function"]["arguments"])}}
        for call in message.get("tool_calls", ())
    ]
    return {**message, "thinking": message.get("reasoning", ""), "tool_calls": calls}
