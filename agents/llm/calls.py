"""Blocking model calls that can be stopped at any moment.

A thread that is blocked on a socket cannot be interrupted, but a coroutine can be cancelled, which also hangs up on
the provider. So all calls run on one event loop, while each caller's thread waits and runs its own callbacks.
"""

import asyncio
import queue
import threading
from collections.abc import Callable
from functools import cache, partial

from agents.llm.completions import Completions
from agents.llm.messages import Messages
from agents.llm.responses import Responses
from agents.llm.types import Endpoint, Interrupted, Reply, Request
from agents.llm.wire import Wire

WIRES: dict[str, type[Wire]] = {
    "anthropic": Messages,
    "openai": Responses,
    "openai_compatible": Completions,
    "ollama": Completions,
}
STOP_POLL_SECONDS = 0.1

_starting = threading.Lock()


def stream(
    endpoint: Endpoint,
    request: Request,
    *,
    on_text: Callable[[str], None],
    on_reasoning: Callable[[str], None],
    stop: threading.Event,
) -> Reply:
    """Make one billed call, and run the callbacks on this thread. Raises ModelError or Interrupted."""
    from agents.llm.exchange import fetch_reply

    if stop.is_set():
        raise Interrupted
    callbacks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
    wire = WIRES[endpoint.kind](
        lambda text: callbacks.put(partial(on_text, text)), lambda text: callbacks.put(partial(on_reasoning, text))
    )
    call = asyncio.run_coroutine_threadsafe(fetch_reply(endpoint, request, wire), _event_loop())
    call.add_done_callback(lambda _: callbacks.put(None))
    try:
        while not stop.is_set():
            try:
                callback = callbacks.get(timeout=STOP_POLL_SECONDS)
            except queue.Empty:
                continue
            if callback is None:
                return call.result()
            callback()
        raise Interrupted
    finally:
        call.cancel()


def list_models(endpoint: Endpoint) -> list[str]:
    """Ask the provider which models it serves, which is free. Raises ModelError."""
    from agents.llm.direct import fetch_models

    return fetch_models(endpoint)


def _event_loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _start_event_loop()


@cache
def _start_event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model-calls", daemon=True).start()
    return loop
