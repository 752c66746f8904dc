"""What every request and websocket must pass before Django sees it: our Host, our Origin and a bounded body."""

import json
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

from django.conf import settings
from django.http.request import split_domain_port, validate_host

from missioncontrol import limits

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]


class TurnedAway(Exception):
    def __init__(self, status: HTTPStatus, code: str, detail: str) -> None:
        self.status = status
        self.body = json.dumps({"detail": detail, "code": code}).encode()


class Entrance:
    def __init__(self, application: Application) -> None:
        self.application = application

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))  # A chunked body declares no length.
            _check_size(received)
            return message

        try:
            _check_headers({name: value.decode("latin-1") for name, value in scope["headers"]})
            await self.application(scope, receive_within_limit, send)
        except TurnedAway as refusal:
            if scope["type"] == "websocket":
                await receive()
                await send({"type": "websocket.close"})
            else:
                headers = [(b"content-type", b"application/json")]
                await send({"type": "http.response.start", "status": refusal.status.value, "headers": headers})
                await send({"type": "http.response.body", "body": refusal.body})


def _check_headers(headers: dict[bytes, str]) -> None:
    advice = "To use another address, set MISSIONCONTROL_PUBLIC_URL."
    host = headers.get(b"host", "").lower()
    if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
        raise TurnedAway(HTTPStatus.BAD_REQUEST, "foreign_host", f"This is not the host you asked for. {advice}")
    # The port counts: a page that an agent serves on another loopback port is sent the operator's cookies too.
    ours = list(settings.CSRF_TRUSTED_ORIGINS)
    if split_domain_port(host)[0] in settings.LOOPBACK_HOSTS:
        ours.append(f"http://{host}")
    if b"origin" in headers and headers[b"origin"].lower() not in ours:
        raise TurnedAway(HTTPStatus.FORBIDDEN, "foreign_origin", f"Requests from other sites are refused. {advice}")
    if headers.get(b"content-length", "").isdecimal():
        _check_size(int(headers[b"content-length"]))


def _check_size(size: int) -> None:
    if size > limits.REQUEST_BYTES:
        detail = f"A request may hold at most {limits.REQUEST_BYTES:,} bytes."
        raise TurnedAway(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too_large", detail)
