"""Hints that something has changed. They only end a wait early: whoever waits reads the database either way."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.db import transaction
from redis import RedisError

from missioncontrol.database import in_thread, release_connection
from notifications import live

POLL_SECONDS = 2.0
REDIS_SECONDS = 1.0

T = TypeVar("T")
logger = logging.getLogger(__name__)


def conversation_group(conversation_id: int) -> str:
    return f"conversation.{conversation_id}"


def agent_group(agent_id: int) -> str:
    """Hears of new deliveries for an outside agent."""
    return f"deliveries.{agent_id}"


def announce(group: str) -> None:
    transaction.on_commit(partial(live.publish, group, {"type": "changed"}))


def announce_change(conversation_id: int) -> None:
    announce(conversation_group(conversation_id))


class Hints:
    """Any number of hints between two waits become one wake-up. Without Redis, a wait simply times out."""

    def __init__(self) -> None:
        self._layer = get_channel_layer()
        self._channel = ""
        self._receiver: asyncio.Task[None] | None = None
        self._groups: set[str] = set()
        self._heard: set[str] = set()
        self._woken = asyncio.Event()

    async def follow(self, groups: set[str]) -> bool:
        """Hear just these groups. Returns whether one is new, in which case a hint may have been missed."""
        before = set(self._groups)
        try:
            async with asyncio.timeout(REDIS_SECONDS):
                if not self._channel:
                    self._channel = await self._layer.new_channel()
                    self._receiver = asyncio.create_task(self._receive())
                for group in groups - before:
                    await self._layer.group_add(group, self._channel)
                    self._groups.add(group)
                for group in before - groups:
                    self._groups.remove(group)
                    await self._layer.group_discard(group, self._channel)
        except (RedisError, OSError) as error:
            logger.debug("Polling, as Redis cannot be listened to: %r", error)
        return bool(self._groups - before)

    async def wait(self, seconds: float) -> set[str]:
        """The types of the hints that came since the last wait; none after a time-out."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._woken.wait()
        self._woken.clear()
        heard, self._heard = self._heard, set()
        return heard

    def hear(self, kind: str) -> None:
        self._heard.add(kind)
        self._woken.set()

    async def close(self) -> None:
        if self._receiver:
            await self.follow(set())
            self._receiver.cancel()
            await asyncio.wait([self._receiver], timeout=REDIS_SECONDS)  # It unsubscribes as it ends.

    async def _receive(self) -> None:
        while True:
            self.hear((await self._layer.receive(self._channel))["type"])


async def until(group: str, look: Callable[[], T], seconds: float) -> T:
    """Return what `look` finds as soon as that is anything, or its empty answer when the time is up."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + seconds
    hints = Hints()
    try:
        while True:
            await hints.follow({group})
            if (found := await in_thread(look)) or clock() >= deadline:
                return found
            await hints.wait(min(POLL_SECONDS, deadline - clock()))
    finally:
        await hints.close()


def block_until(group: str, look: Callable[[], T], seconds: float) -> T:
    """`until` for a request's own thread, which holds no database connection meanwhile."""
    release_connection()
    return async_to_sync(until)(group, look, seconds)
