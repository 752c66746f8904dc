"""The ASGI application at /mcp. It keeps no state: each request is authenticated and answered on its own."""

import importlib
from http import HTTPStatus

from agents.access.tokens import actor_for
from missioncontrol.actor import Actor
from missioncontrol.database import in_thread
from missioncontrol.entrance import Message, Receive, Send
from missioncontrol.exchange import Exchange


async def serve_mcp(scope: Message, receive: Receive, send: Send) -> None:
    exchange = Exchange(scope, receive, send)
    if by := await in_thread(_admit, exchange.bearer_token):
        from agents.mcp.server import answer

        await answer(scope, receive, send, by=by)
    else:
        detail = "Send `Authorization: Bearer TOKEN`, with a token that is not revoked and whose run has not ended."
        refusal = {"detail": detail, "code": "not_authenticated"}
        await exchange.answer_json(HTTPStatus.UNAUTHORIZED, refusal, {"www-authenticate": "Bearer"})


def _admit(token: str) -> Actor | None:
    if by := actor_for(token):
        importlib.import_module("agents.mcp.server")  # Here, since loading the library would stall the loop.
    return by
