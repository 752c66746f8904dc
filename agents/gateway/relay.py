"""Passing one call to the provider and its reply back, on the event loop."""

import asyncio
import json
from contextlib import suppress
from functools import cache
from http import HTTPStatus

import httpx2

from agents.gateway.apis import MESSAGES
from agents.gateway.meter import Meter, Rejected
from agents.gateway.usage import Tally
from agents.llm import ModelError
from agents.llm.connection import CONNECT_SECONDS, IDLE_SECONDS, LIMITS, network_error
from agents.llm.direct import MESSAGES_VERSION, address_of, credentials_of, error_in
from agents.llm.failures import NO_CREDIT, SHORTEST_REAL_KEY, USAGE_LIMIT, stream_error
from agents.llm.types import Json
from missioncontrol.database import in_thread
from missioncontrol.exchange import Exchange

PASSED_HEADERS = ("anthropic-version", "anthropic-beta", "user-agent", "x-openai-internal-codex-responses-lite")
RATE_LIMIT_PAUSES = (1, 4, 10)
LONGEST_PAUSE = 20  # A longer rate limit ends the run, which frees its place.
RESERVE_SECONDS = 0.2


@cache
def _client(_loop: asyncio.AbstractEventLoop) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(limits=LIMITS, timeout=httpx2.Timeout(IDLE_SECONDS, connect=CONNECT_SECONDS))


class Relay:
    def __init__(self, meter: Meter, exchange: Exchange) -> None:
        self._meter, self._exchange = meter, exchange
        self._tally = Tally(meter.call.api)
        self._may_be_billed = False

    async def run(self) -> None:
        """Answer the program. However that ends, the charge is closed."""
        meter = self._meter
        while meter.charge is None:
            await asyncio.sleep(RESERVE_SECONDS)
            if self._exchange.hung_up.done():
                return
            await in_thread(meter.reserve)
        forwarding = asyncio.ensure_future(self._forward(meter.call.limited_to(meter.charge.max_output)))
        try:
            await asyncio.wait([forwarding, self._exchange.hung_up], return_when=asyncio.FIRST_COMPLETED)
            if forwarding.done():
                forwarding.result()
        finally:
            forwarding.cancel()
            await self._close()

    async def count_tokens(self) -> None:
        """Providers do this for free."""
        await self._forward(json.dumps(self._meter.call.body).encode(), "/count_tokens")

    async def _forward(self, body: bytes, suffix: str = "") -> None:
        try:
            response = await self._open(body, suffix)
            try:
                if response.is_success and response.headers.get("content-type", "").startswith("text/event-stream"):
                    await self._stream(response)
                else:
                    await self._pass_whole(response)
            finally:
                await response.aclose()
        except ModelError as error:
            await self._fail(error)
        except (httpx2.RequestError, OSError) as error:
            await self._fail(network_error(error, "the provider"))

    async def _open(self, body: bytes, suffix: str) -> httpx2.Response:
        endpoint, api = self._meter.endpoint, self._meter.call.api
        url = address_of(endpoint, api.path)
        theirs = self._exchange.headers
        headers = {name: theirs[name] for name in PASSED_HEADERS if name in theirs and theirs[name].isascii()}
        headers |= {"content-type": "application/json"} | credentials_of(endpoint)
        if api is MESSAGES:
            headers = MESSAGES_VERSION | headers
        client = _client(asyncio.get_running_loop())
        pauses = iter(RATE_LIMIT_PAUSES)
        while True:
            self._may_be_billed = True
            request = client.build_request("POST", url + suffix, content=body, headers=headers)
            response = await client.send(request, stream=True)
            if response.is_success:
                return response
            self._may_be_billed = False
            await response.aread()
            error, pause = error_in(response), next(pauses, None)
            if error.failure != "rate_limit" or pause is None or (error.retry_after or 0) > LONGEST_PAUSE:
                if _ends_the_run(error, response.status_code) and not suffix:
                    raise error
                return response
            await asyncio.sleep(error.retry_after or pause)

    async def _pass_whole(self, response: httpx2.Response) -> None:
        content = await response.aread()
        if response.is_success:
            self._read(content)
            self._tally.finished = True
        await self._close()
        headers = {name: response.headers[name] for name in ("content-type", "retry-after") if name in response.headers}
        await self._exchange.answer(response.status_code, self._without_key(content), headers)

    async def _stream(self, response: httpx2.Response) -> None:
        await self._exchange.start(response.status_code, {"content-type": "text/event-stream"})
        rest = b""
        async for chunk in response.aiter_bytes():
            *lines, rest = (rest + chunk).split(b"\n")
            passed = b"".join([line + b"\n" for line in lines if await self._passes(line)])
            if self._tally.finished:
                await self._close()  # Before the program hears the end, as its run may end the moment that it does.
            await self._exchange.write(self._without_key(passed))
        await self._close()
        await self._exchange.write(self._without_key(rest), last=True)

    async def _passes(self, line: bytes) -> bool:
        if not line.startswith(b"data:"):
            return True
        if line[5:].strip() == b"[DONE]":
            self._tally.finished = True
        event = self._read(line[5:])
        failure = event.get("error") or (event.get("response") or {}).get("error")
        if failure and _ends_the_run(error := stream_error(failure), HTTPStatus.BAD_REQUEST):
            await self._close()
            await in_thread(self._meter.halt, error)
        # A client that did not ask for usage does not expect a chunk without choices.
        return not (self._meter.call.hides_usage and event.get("usage") and not event.get("choices"))

    def _read(self, data: bytes) -> Json:
        with suppress(ValueError, LookupError, AttributeError):
            self._tally.read(event := json.loads(data))
            return event
        return {}

    async def _fail(self, error: ModelError) -> None:
        self._may_be_billed = self._may_be_billed and not error.rejected
        await self._close()
        if error.failure != "transient":
            await in_thread(self._meter.halt, error)
        if self._exchange.started:
            await self._exchange.write(b"", last=True)
        else:
            status = HTTPStatus.BAD_GATEWAY if error.failure == "transient" else HTTPStatus.BAD_REQUEST
            raise Rejected(self._without_key(str(error).encode()).decode(), status)

    async def _close(self) -> None:
        if self._meter.charge:
            await asyncio.shield(in_thread(self._meter.close, self._tally.usage, rejected=not self._may_be_billed))

    def _without_key(self, content: bytes) -> bytes:
        """Some servers quote the key back."""
        key = self._meter.endpoint.api_key.encode()
        return content.replace(key, b"[key]") if len(key) >= SHORTEST_REAL_KEY else content


def _ends_the_run(error: ModelError, status: int) -> bool:
    """A request that is merely wrong or too long goes back to the program, which may know what to change."""
    if error.failure != "configuration":
        return error.failure in ("rate_limit", "no_tools")
    text = str(error).lower()
    return status not in (400, 422) or bool(NO_CREDIT.search(text) or USAGE_LIMIT.search(text))
