"""One HTTP request and its answer, for the doors that must not go through Django's threads."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any, Self

from missioncontrol.entrance import Message, Receive, Send


class Exchange:
    """Entering it reads the body. `hung_up` is done once the client has gone."""

    def __init__(self, scope: Message, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self.headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in scope["headers"]}
        self.started = False

    async def __aenter__(self) -> Self:
        messages = [await self._receive()]
        while messages[-1].get("more_body"):
            messages.append(await self._receive())
        self.body = b"".join(message.get("body", b"") for message in messages)
        self.hung_up = asyncio.ensure_future(self._receive())
        return self

    async def __aexit__(self, *_: object) -> None:
        self.hung_up.cancel()

    @property
    def bearer_token(self) -> str:
        scheme, _, token = self.headers.get("authorization", "").strip().partition(" ")
        return token.strip() if scheme.lower() == "bearer" else ""

    async def start(self, status: int, headers: Mapping[str, str]) -> None:
        self.started = True
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        await self._send({"type": "http.response.start", "status": int(status), "headers": encoded})

    async def write(self, body: bytes, *, last: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": body, "more_body": not last})

    async def answer(self, status: int, body: bytes, headers: Mapping[str, str]) -> None:
        await self.start(status, {**headers, "content-length": str(len(body))})
        await self.write(body, last=True)

    async def answer_json(self, status: int, body: Any, headers: Mapping[str, str] | None = None) -> None:
        await self.answer(status, json.dumps(body).encode(), {"content-type": "application/json", **(headers or {})})
