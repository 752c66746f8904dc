"""`/ws/conversations/ID`: post messages, and follow the replies."""

import asyncio
import json
import logging
from typing import Any
from urllib.parse import parse_qsl

from channels.generic.websocket import AsyncWebsocketConsumer
from django.core.exceptions import ObjectDoesNotExist
from pydantic import BaseModel, Field

from agents.access.permissions import require_operator
from agents.access.tokens import actor_for
from chat.messages import NewMessage, post_message
from chat.reading import Json
from chat.steering import stop_conversation
from chat.streaming.feed import Feed
from chat.streaming.hints import POLL_SECONDS, Hints
from missioncontrol.actor import OPERATOR
from missioncontrol.database import in_thread
from missioncontrol.errors import Declined, Forbidden, Invalid
from missioncontrol.validation import parse

logger = logging.getLogger(__name__)


class Resume(BaseModel):
    after: int | None = Field(None, ge=0)


class ConversationConsumer(AsyncWebsocketConsumer):
    channel_layer_alias = ""  # Channels would refuse to connect while Redis is down; `Hints` does without it.
    _following: "asyncio.Task[None] | None" = None

    async def connect(self) -> None:
        try:
            self._feed = await in_thread(self._open_feed)
        except (Declined, ObjectDoesNotExist):
            await self.close()
            return
        await self.accept()
        self._hints, self._connected = Hints(), True
        self._following = asyncio.create_task(self._follow())

    async def disconnect(self, code: int) -> None:
        if self._following:
            # Asked to end, since the Redis client can swallow a cancellation and would leave it polling for ever.
            self._connected = False
            self._hints.hear("closed")
            await self._following

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        try:
            answer = await in_thread(self._obey, text_data or bytes_data or "")
        except (Declined, ObjectDoesNotExist) as error:
            answer = {"type": "error", "detail": str(error)}
        await self.send(json.dumps(answer))

    def _open_feed(self) -> Feed:
        self._admit()
        after = parse(Resume, dict(parse_qsl(self.scope["query_string"].decode("latin-1")))).after
        return Feed(int(self.scope["url_route"]["kwargs"]["pk"]), after)

    def _admit(self) -> None:
        scheme, _, token = dict(self.scope["headers"]).get(b"authorization", b"").decode("latin-1").partition(" ")
        if scheme:
            actor = actor_for(token.strip()) if scheme.lower() == "bearer" else None
        else:
            actor = OPERATOR if self.scope["user"].is_authenticated else None
        if actor is None:
            raise Forbidden("Sign in, or send a token.")
        require_operator(actor, "watches turns as they happen")

    def _obey(self, frame: str | bytes) -> Json:
        self._admit()  # Again, as a token may have been revoked since the socket opened.
        order = _read_frame(frame)
        if order == {"stop": True}:
            return {"type": "stopping", "deliveries": stop_conversation(self._feed.conversation_id, by=OPERATOR)}
        message = post_message(self._feed.conversation_id, parse(NewMessage, order), by=OPERATOR)
        return {"type": "posted", "message": message.pk}

    async def _follow(self) -> None:
        heard: set[str] = set()
        try:
            await self._hints.follow(self._feed.groups)
            while self._connected:
                await self._forward(heard)
                missed = await self._hints.follow(self._feed.groups) or self._feed.behind
                heard = set() if missed else await self._hints.wait(POLL_SECONDS)
        except Exception:
            if self._connected:
                logger.exception("A conversation's stream failed")
                await self.close(4500)
        finally:
            await self._hints.close()

    async def _forward(self, heard: set[str]) -> None:
        for event in await in_thread(self._feed.read, only_entries=heard == {"entry"}):
            await self.send(json.dumps(event))
        if "changed" in heard:
            await self.send(json.dumps({"type": "changed"}))


def _read_frame(frame: str | bytes) -> Any:
    try:
        order = json.loads(frame)
        json.dumps(order, ensure_ascii=False).encode()  # Lone surrogates cannot be stored.
    except (ValueError, RecursionError) as error:
        raise Invalid(body=f"It is not valid JSON: {error}") from None
    return order
