"""One request to a provider and its answer, on the event loop."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import suppress

import httpx2

from agents.llm.connection import Connection, connect
from agents.llm.failures import explained, stream_error
from agents.llm.ollama import fit_context
from agents.llm.types import Endpoint, ModelError, Reply, Request
from agents.llm.wire import Wire

REASONING_REFUSED = re.compile(r"thinking|reasoning|encrypted.content", re.IGNORECASE)
LARGEST_EVENT = 32 * 1024 * 1024
DRAIN_SECONDS = 0.25


async def fetch_reply(endpoint: Endpoint, request: Request, wire: Wire) -> Reply:
    with explained(endpoint):
        connection = await asyncio.to_thread(connect, endpoint)  # The first import of an SDK takes seconds.
        if endpoint.kind == "ollama":
            request = await fit_context(connection, request, wire.write(request, reasoning=True))
        response = await _open(connection, request, wire)
        try:
            with connection.translate_errors():
                await _read(response, wire)
        except ModelError as error:
            error.usage = wire.usage
            raise
        finally:
            await response.aclose()
        if wire.stop == "end" and wire.usage and wire.usage.output >= request.max_output:
            wire.stop = "length"  # llama.cpp's Responses API calls a cut reply complete.
        return wire.reply()


async def _open(connection: Connection, request: Request, wire: Wire) -> httpx2.Response:
    body = wire.write(request, reasoning=True)
    try:
        return await connection.post(wire.path, body, stream=True)
    except ModelError as error:
        # Some models cannot reason, and sealed reasoning is void once the key or an earlier turn has changed.
        # The refusal was free and the second try is no larger, so the caller's reservation covers it.
        if not (error.rejected and error.failure == "configuration" and REASONING_REFUSED.search(str(error))):
            raise
        plain = wire.write(request, reasoning=False)
        if plain == body:
            raise
    return await connection.post(wire.path, plain, stream=True)


async def _read(response: httpx2.Response, wire: Wire) -> None:
    events = aiter(httpx2.EventSource(response, max_event_size=LARGEST_EVENT))
    async for sent in events:
        if sent.data == "[DONE]":
            wire.finished = True
        elif sent.data:
            event = json.loads(sent.data)
            if event.get("error") or event.get("type") == "error":
                raise stream_error(event.get("error") or event)
            wire.read(event)
        if wire.finished:
            await _drain(events)
            break
    if wire.stop is None:
        raise ModelError("The provider's reply ended before it was complete.", "transient")


async def _drain(events: AsyncIterator[object]) -> None:
    """Only a response that was read to its end leaves the connection fit for the next call."""
    with suppress(httpx2.RequestError, OSError):
        async with asyncio.timeout(DRAIN_SECONDS):
            async for _ in events:
                pass
