"""Live updates for open pages and chats. They are hints: whoever misses one catches up from the database."""

import asyncio
import logging
import queue
from typing import Any

from channels.layers import get_channel_layer
from redis import RedisError

from missioncontrol.threads import start_once

EVENTS = "events"

logger = logging.getLogger(__name__)
_outgoing: queue.SimpleQueue[tuple[str, dict[str, Any]]] = queue.SimpleQueue()


def publish(group: str, message: dict[str, Any]) -> None:
    """Send a message to a Channels group, in order, without waiting for Redis."""
    _outgoing.put((group, message))
    start_once(_send_forever)


def _send_forever() -> None:
    # One loop for the whole process, because the channel layer opens a connection for each loop that it meets.
    with asyncio.Runner() as runner:
        while True:
            group, message = _outgoing.get()
            try:
                runner.run(get_channel_layer().group_send(group, message))
            except (RedisError, OSError) as error:
                logger.info("A live update was dropped: %s", error)
