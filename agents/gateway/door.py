"""The ASGI application at /gateway. It holds no thread and no database connection while it waits for a provider."""

import importlib
from http import HTTPStatus

from agents.gateway.apis import APIS, MESSAGES, Api
from agents.gateway.meter import Meter, Rejected, identify
from missioncontrol.database import in_thread
from missioncontrol.entrance import Message, Receive, Send
from missioncontrol.errors import Declined
from missioncontrol.exchange import Exchange

ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 404: "not_found_error", 502: "api_error"}


async def serve_gateway(scope: Message, receive: Receive, send: Send) -> None:
    async with Exchange(scope, receive, send) as exchange:
        try:
            await _route(exchange, scope["method"], scope["path"].removeprefix("/gateway/v1/"))
        except (Rejected, Declined) as refusal:
            status = refusal.status if isinstance(refusal, Rejected) else HTTPStatus.BAD_REQUEST
            # One shape that the clients of all three APIs can read.
            error = {"type": ERROR_TYPES.get(status, "invalid_request_error"), "message": str(refusal)}
            await exchange.answer_json(status, {"type": "error", "error": error})


async def _route(exchange: Exchange, method: str, path: str) -> None:
    token = exchange.bearer_token or exchange.headers.get("x-api-key", "")
    counting = path == "messages/count_tokens"
    if method == "POST" and (api := MESSAGES if counting else APIS.get(path)):
        meter = await in_thread(_admit, token, api, exchange.body, free=counting)
        from agents.gateway.relay import Relay

        relay = Relay(meter, exchange)
        await (relay.count_tokens() if counting else relay.run())
        return
    run = await in_thread(identify, token)
    if (method, path) != ("GET", "models"):
        raise Rejected(f"The gateway serves only {', '.join(APIS)} and models.", HTTPStatus.NOT_FOUND)
    model = {"id": run.model, "object": "model", "type": "model"}
    await exchange.answer_json(HTTPStatus.OK, {"object": "list", "data": [model], "has_more": False})


def _admit(token: str, api: Api, body: bytes, *, free: bool) -> Meter:
    meter = Meter(token, api, body)
    importlib.import_module("agents.gateway.relay")  # Here, so that loading the HTTP client does not stall the loop.
    if not free:
        meter.reserve()
    return meter
