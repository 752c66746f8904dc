"""The bot process. Whichever one holds the lease polls for updates and sends; any other waits to take over."""

import asyncio
import logging
import os
import threading
import time
import warnings
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial

from django.db import InterfaceError, OperationalError
from telegram import Bot, BotCommand
from telegram.constants import ChatAction
from telegram.error import Conflict, InvalidToken, RetryAfter, TelegramError
from telegram.request import HTTPXRequest

from agents.runs.leases import Hold, LeaseLost, hold_lease, remove_dead_leases
from ceo.models import TelegramLink
from ceo.telegram import tracking
from ceo.telegram.alerts import flush_digest_if_due, word_alerts
from ceo.telegram.commands import COMMANDS
from ceo.telegram.conversation import is_ceo_typing, relay_replies
from ceo.telegram.link import LEASE, TOKEN, adopt_bot, current_token, read_link
from ceo.telegram.messages import SEND
from ceo.telegram.sending import deliver, seconds_to_wait
from ceo.telegram.subjects import settle_decided_cards
from ceo.telegram.updates import Json, handle_update
from chat.streaming.hints import Hints
from missioncontrol.database import in_thread, release_connection
from notifications import live, outbox

POLL_SECONDS = 25
SWEEP_SECONDS = 4.5  # Telegram shows "typing" for five.
LEAST_BETWEEN_SWEEPS = 0.3
LONGEST_PAUSE = 30
TAKE_OVER_SECONDS = 1.0
NOTICE_STOP_SECONDS = 0.25
RIVAL_SECONDS = 60  # A conflict is reported for this long after its last sign, as rivals take turns to win.
CONFLICT = (
    "Another program is polling with this bot's token, or a webhook is set for it. Stop that one. Telegram says: "
)

logger = logging.getLogger(__name__)


def run_bot(stop: threading.Event) -> None:
    """Until `stop` is set. No outage ends it, as a child that keeps crashing would end the whole instance."""
    warnings.filterwarnings("ignore", "Please use 'Bot.getUpdates'")
    while not stop.is_set():
        try:
            if token := current_token():
                remove_dead_leases()
                with hold_lease(LEASE, pausable=False, watchful=False) as hold:
                    release_connection()
                    asyncio.run(Shift(token, hold, stop).serve())
        except LeaseLost:
            logger.debug("Another process is the bot.")
        except (OperationalError, InterfaceError) as error:
            logger.warning("The database does not answer: %s", error)
        except Exception:
            logger.exception("The bot failed, and starts again")
        finally:
            release_connection()
        stop.wait(TAKE_OVER_SECONDS)


class Shift:
    """One token's time under one lease."""

    def __init__(self, token: str, hold: Hold, stop: threading.Event) -> None:
        root = (os.environ.get("TELEGRAM_API_URL") or "https://api.telegram.org").rstrip("/")
        self._requests = (HTTPXRequest(read_timeout=20), HTTPXRequest())
        self._bot = Bot(token, f"{root}/bot", request=self._requests[0], get_updates_request=self._requests[1])
        self._hold, self._stop = hold, stop
        self._outdated = False
        self._ready = asyncio.Event()
        self._offset: int | None = None
        self._problem: str | None = None
        self._rival_until = 0.0
        self._typing_until = 0.0

    @property
    def _over(self) -> bool:
        return self._outdated or self._stop.is_set() or self._hold.stop.is_set()

    async def serve(self) -> None:
        """A message that is on its way is seen through, so that stopping never leaves one in doubt."""
        async with self._requests[0], self._requests[1], AsyncExitStack() as stack:
            hints = Hints()
            stack.push_async_callback(hints.close)
            polling = asyncio.create_task(self._keep(lambda: self._poll(hints)))
            sending = asyncio.create_task(self._send_until_over(hints))
            while not (self._over or polling.done() or sending.done()):
                await asyncio.sleep(NOTICE_STOP_SECONDS)
            self._outdated = True
            polling.cancel()
            hints.hear(SEND)
            await sending
            with suppress(asyncio.CancelledError):
                await polling

    async def _keep(self, step: Callable[[], Awaitable[None]]) -> None:
        pause = 0.5
        while not self._over:
            try:
                await step()
                pause = 0.5
            except TelegramError as error:
                await self._report(self._explain(error))
                await asyncio.sleep(seconds_to_wait(error) if isinstance(error, RetryAfter) else pause)
                pause = min(pause * 2, LONGEST_PAUSE)

    def _explain(self, error: TelegramError) -> str:
        said = str(error).replace(self._bot.token, "[hidden]")
        if isinstance(error, Conflict):
            self._rival_until = time.monotonic() + RIVAL_SECONDS
            return CONFLICT + said
        if isinstance(error, InvalidToken):
            return "Telegram does not accept the bot's token. Get a new one from @BotFather."
        return f"Telegram cannot be reached: {said}"

    async def _report(self, problem: str) -> None:
        if problem != self._problem:
            logger.log(logging.WARNING if problem else logging.INFO, problem or "Polling Telegram.")
            await in_thread(TelegramLink.objects.update_or_create, pk=1, defaults={"polling_problem": problem})
            self._problem = problem

    async def _introduce(self) -> None:
        if not TOKEN.fullmatch(self._bot.token):
            raise InvalidToken
        me = await self._bot.get_me()
        await in_thread(adopt_bot, me.id, me.username or "")
        await self._bot.set_my_commands([BotCommand(name, each.description) for name, each in COMMANDS.items()])
        self._ready.set()

    async def _poll(self, hints: Hints) -> None:
        if not self._ready.is_set():
            await self._introduce()
            hints.hear(outbox.URGENT)
        # A short poll shows at once that trouble is over. Only a long one that ends in peace shows that a rival is.
        patient = self._problem == "" or time.monotonic() < self._rival_until
        updates = await self._fetch_updates(POLL_SECONDS if patient else 0)
        if not updates or time.monotonic() > self._rival_until:
            await self._report("")
        self._offset = None  # The last one has been confirmed, and ids may start anew, lower, after a quiet week.
        for update in updates:
            toast = await in_thread(handle_update, update, self._hold)
            self._offset = update["update_id"] + 1
            hints.hear(SEND)
            hints.hear("event")
            if toast is not None:
                with suppress(TelegramError):  # It is too late to answer a tap that was made during an outage.
                    await self._bot.answer_callback_query(update["callback_query"]["id"], toast or None)

    async def _fetch_updates(self, seconds: int) -> list[Json]:
        """As plain JSON: `get_updates` fails for all of them if it cannot parse one, and would do so for ever."""
        wanted = {"offset": self._offset, "timeout": seconds, "allowed_updates": ["message", "callback_query"]}
        return await self._bot.do_api_request("getUpdates", wanted, read_timeout=seconds + 10)

    async def _send_until_over(self, hints: Hints) -> None:
        """Hints only hurry this. Without Redis, the sweep finds the same work."""
        swept, sweep_at = 0.0, 0.0
        while not self._over:
            await hints.follow({outbox.GROUP, live.EVENTS})
            heard = await hints.wait(max(sweep_at - time.monotonic(), 0))
            if outbox.URGENT in heard:
                await in_thread(_attempt, _word_urgent_events)
            await self._send_due()
            if heard - {SEND}:
                sweep_at = min(sweep_at, swept + LEAST_BETWEEN_SWEEPS)
            if time.monotonic() >= sweep_at and not self._over:
                await self._sweep()
                swept = time.monotonic()
                sweep_at = swept + SWEEP_SECONDS
            if (seconds := await in_thread(tracking.seconds_until_due)) is not None:
                sweep_at = min(sweep_at, time.monotonic() + seconds)

    async def _send_due(self) -> None:
        while self._ready.is_set() and not self._over and (parcel := await in_thread(tracking.claim_next, self._hold)):
            await deliver(self._bot, parcel, self._hold)
            self._typing_until = 0

    async def _sweep(self) -> None:
        token, typing_in = await in_thread(_catch_up)
        self._outdated |= token != self._bot.token
        await self._send_due()
        if typing_in and time.monotonic() > self._typing_until:
            self._typing_until = time.monotonic() + SWEEP_SECONDS - 1
            with suppress(TelegramError):
                await self._bot.send_chat_action(typing_in, ChatAction.TYPING)


def _attempt(*steps: Callable[[], None]) -> None:
    """A fault in one of them must not silence the others, or stop the bot from hearing /stop."""
    for step in steps:
        try:
            step()
        except (OperationalError, InterfaceError):
            raise
        except Exception:
            logger.exception("A message could not be worded")


def _word_urgent_events() -> None:
    if outbox.has_urgent_events():
        word_alerts()


def _catch_up() -> tuple[str, int | None]:
    """Store the messages that are owed. Returns the token, and the chat in which the CEO is typing."""
    link = read_link()
    if link.chat_id is not None:
        _attempt(partial(relay_replies, link), settle_decided_cards, _word_urgent_events, flush_digest_if_due)
    return current_token(), link.chat_id if link.chat_id and is_ceo_typing() else None
