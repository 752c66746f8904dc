"""Handing one stored message to the Bot API, and recording what became of it."""

import asyncio
import logging
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

import httpx
from django.db import InterfaceError, OperationalError
from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, LinkPreviewOptions, MessageEntity
from telegram.error import BadRequest, ChatMigrated, Forbidden, RetryAfter, TelegramError

from agents.runs.leases import Hold
from ceo.models import TelegramButton
from ceo.telegram import tracking
from ceo.telegram.tracking import Parcel
from missioncontrol.database import in_thread

RETRY_SECONDS = 3
BLOCKED_SECONDS = 30
ROW_WIDTH = 32
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
# A preview would have Telegram fetch any address that an agent wrote, with whatever it put in it.
NO_PREVIEW = LinkPreviewOptions(is_disabled=True)

logger = logging.getLogger(__name__)


async def deliver(bot: Bot, parcel: Parcel, hold: Hold) -> None:
    try:
        record = await _transmit(bot, parcel)
    except TelegramError as error:
        logger.info("Telegram did not take %s: %s", parcel.message, error)
        record = _judge(error, parcel, bot.token)
    while not hold.stop.is_set():  # Forgetting the result because the database blinked would mean sending it twice.
        try:
            return await in_thread(record)
        except (OperationalError, InterfaceError):
            await asyncio.sleep(0.5)


async def _transmit(bot: Bot, parcel: Parcel) -> Callable[[], None]:
    message = parcel.message
    if message.diff_commit:
        if not (diff := await in_thread(tracking.read_diff, message)):
            return partial(tracking.record_refusal, message, "The task has changed since.")
        name = f"task-{message.task_id}-{message.diff_commit[:10]}.diff"
        sent = await bot.send_document(parcel.chat_id, diff, message.text, disable_notification=True, filename=name)
        return partial(tracking.record_sent, message, sent.message_id)
    content: dict[str, Any] = {
        "chat_id": parcel.chat_id,
        "text": parcel.text,
        "entities": [MessageEntity(**entity) for entity in message.entities],
        "reply_markup": _keyboard(parcel.buttons),
        "link_preview_options": NO_PREVIEW,
    }
    if message.message_id:
        await bot.edit_message_text(message_id=message.message_id, **content)
        return partial(tracking.record_edited, message)
    sent = await bot.send_message(disable_notification=message.silent, **content)
    return partial(tracking.record_sent, message, sent.message_id)


def _keyboard(buttons: list[TelegramButton]) -> InlineKeyboardMarkup | None:
    """Side by side if a phone has room for that."""
    keys = [InlineKeyboardButton(button.label, callback_data=button.key) for button in buttons]
    if not keys:
        return None
    fits = max(len(key.text) for key in keys) * len(keys) <= ROW_WIDTH + 1
    return InlineKeyboardMarkup.from_row(keys) if fits else InlineKeyboardMarkup.from_column(keys)


def _judge(error: TelegramError, parcel: Parcel, token: str) -> Callable[[], None]:
    message, said = parcel.message, str(error).replace(token, "[hidden]")
    match error:
        case RetryAfter():
            return partial(tracking.record_wait, message, seconds_to_wait(error))
        case ChatMigrated():
            return partial(tracking.record_move, message, error.new_chat_id)
        case BadRequest() if "not modified" in said.lower():
            return partial(tracking.record_edited, message)
        case BadRequest() if "chat not found" not in said.lower():
            return partial(tracking.record_refusal, message, said)
        case Forbidden() | BadRequest():
            return partial(tracking.record_wait, message, BLOCKED_SECONDS, f"The bot may not write to you: {said}")
    cause = error.__cause__
    if message.message_id is None and isinstance(cause, httpx.HTTPError) and not isinstance(cause, NEVER_SENT):
        return partial(tracking.record_doubt, message, said)
    return partial(tracking.record_wait, message, RETRY_SECONDS, f"Messages cannot be sent: {said}")


def seconds_to_wait(error: RetryAfter) -> float:
    wait = error.retry_after
    return wait.total_seconds() if isinstance(wait, timedelta) else wait
