import threading

from agents.llm import Endpoint, Request, ToolSpec, UserText, stream

KINDS = ["anthropic", "openai", "openai_compatible", "ollama"]
READ = ToolSpec("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
HELLO = UserText("Hello")


def endpoint_of(server, kind, **changes):
    provider = server.provider(kind) | changes
    return Endpoint(kind, provider["base_url"], provider["api_key"])


def ask(endpoint, *turns, on_text=len, on_reasoning=len, stop=None, **options):
    defaults = {"model": "fake-model", "system": "Be brief.", "tools": [READ], "max_output": 4000}
    request = Request(turns=turns or [HELLO], **defaults | options)
    return stream(endpoint, request, on_text=on_text, on_reasoning=on_reasoning, stop=stop or threading.Event())
