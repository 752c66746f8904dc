"""The bot's token, and pairing it with the operator."""

import hashlib
import os
import re
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from agents.access.permissions import require_operator
from agents.models import Lease
from ceo.models import TelegramLink, TelegramMessage
from ceo.preferences import Notifications
from chat.models import Message
from missioncontrol.actor import OPERATOR, Actor
from missioncontrol.errors import Invalid, Refused
from missioncontrol.health import Part
from notifications import outbox
from notifications.events import record_event
from notifications.kinds import Kind

VARIABLE = "TELEGRAM_BOT_TOKEN"
TOKEN = re.compile(r"\d{1,18}:[\w-]{1,200}", re.ASCII)
LEASE = "telegram"
CODE_LIFE = timedelta(minutes=15)
CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"
CODE_LENGTH = 12


@dataclass(frozen=True)
class Pairing:
    """`url` opens the chat with the code filled in. It is empty until the bot has learnt its own name."""

    code: str
    expires_at: datetime
    url: str


@dataclass(frozen=True)
class State:
    """`token_from` is `environment`, `settings` or empty."""

    token_from: str
    bot: str
    running: bool
    paired: bool
    paired_with: str
    muted: bool
    muted_until: datetime | None
    problem: str


def read_link() -> TelegramLink:
    return TelegramLink.objects.filter(pk=1).first() or TelegramLink(pk=1)


def lock_link() -> TelegramLink:
    return TelegramLink.objects.select_for_update().get_or_create(pk=1)[0]


def current_token() -> str:
    return os.environ.get(VARIABLE, "").strip() or read_link().token


@transaction.atomic
def set_token(token: str, *, by: Actor) -> None:
    """An empty token turns the bot off."""
    require_operator(by, "sets the bot's token")
    if os.environ.get(VARIABLE):
        raise Refused(f"{VARIABLE} sets the token. Start without that variable to keep one in settings.")
    if (token := token.strip()) and not TOKEN.fullmatch(token):
        raise Invalid(token="Give the token that @BotFather made: digits, a colon, and letters.")
    link = lock_link()
    link.token, link.polling_problem, link.sending_problem, link.hold_until = token, "", "", None
    if not token:
        link.bot_name = ""
        _forget_operator(link)
    link.save()
    record_event(Kind.TELEGRAM_CHANGED, f"{'Set' if token else 'Removed'} the Telegram bot's token.", by=by)
    transaction.on_commit(tell_launcher)


def tell_launcher() -> None:
    settings.HOME.record_bot_token(stored=bool(read_link().token))


@transaction.atomic
def adopt_bot(bot_id: int, name: str) -> None:
    """Another bot has chats and update ids of its own, so it starts unpaired. A new token for the same one does not."""
    link = lock_link()
    if link.bot_id not in (None, bot_id):
        link.handled = []
        _forget_operator(link)
    link.bot_id, link.bot_name = bot_id, name
    link.save()


@transaction.atomic
def start_pairing(*, by: Actor) -> Pairing:
    """Only the latest code counts. Whoever is paired stays so until it is used."""
    require_operator(by, "pairs Telegram")
    if not current_token():
        raise Refused(f"The bot has no token. Set {VARIABLE}, or run `missioncontrol telegram token`.", gate="telegram")
    link, code = lock_link(), "".join(secrets.choice(CODE_LETTERS) for _ in range(CODE_LENGTH))
    link.code_digest, link.code_expires_at = _digest(code), timezone.now() + CODE_LIFE
    link.save()
    return Pairing(code, link.code_expires_at, f"https://t.me/{link.bot_name}?start={code}" if link.bot_name else "")


def finish_pairing(link: TelegramLink, code: str, *, user_id: int, user_name: str, chat_id: int) -> bool:
    """If the code is good, make this user the operator of a locked link, which the caller saves."""
    fresh = link.code_expires_at is not None and link.code_expires_at > timezone.now()
    if not (fresh and secrets.compare_digest(_digest(code), link.code_digest)):
        return False
    if (link.user_id, link.chat_id) != (user_id, chat_id):
        _forget_operator(link)
        outbox.open_outbox(Notifications.current().tiers)
        link.relayed = Message.objects.aggregate(last=Max("pk"))["last"] or 0
    link.user_id, link.user_name, link.chat_id = user_id, user_name[:200], chat_id
    link.code_digest, link.code_expires_at = "", None
    record_event(Kind.TELEGRAM_CHANGED, f"Paired Telegram with {link.user_name}.", by=OPERATOR)
    return True


@transaction.atomic
def unpair(*, by: Actor) -> None:
    require_operator(by, "unpairs Telegram")
    link = lock_link()
    _forget_operator(link)
    link.code_digest, link.code_expires_at = "", None
    link.save()
    record_event(Kind.TELEGRAM_CHANGED, "Unpaired Telegram.", by=by)


def _forget_operator(link: TelegramLink) -> None:
    """Their messages go too, as Telegram's ids for them mean something else in another chat."""
    link.user_id, link.chat_id, link.user_name, link.sending_problem, link.hold_until = None, None, "", "", None
    outbox.close_outbox()
    TelegramMessage.objects.all().delete()


def _digest(code: str) -> str:
    return hashlib.sha256(code.strip().upper().encode()).hexdigest()


def read_state() -> State:
    link, muted = read_link(), outbox.find_muted()
    return State(
        token_from="environment" if os.environ.get(VARIABLE) else "settings" if link.token else "",
        bot=link.bot_name,
        running=Lease.objects.filter(name=LEASE, expires_at__gt=timezone.now()).exists(),
        paired=link.user_id is not None,
        paired_with=link.user_name,
        muted=muted is not None,
        muted_until=muted.muted_until if muted else None,
        problem=link.polling_problem or link.sending_problem,
    )


def check_bot() -> Part | None:
    if not settings.HOME.has_bot_token():
        return None
    state = read_state()
    if state.problem or not state.running:
        return Part("telegram", False, state.problem or "A token is set, but no bot process is running.")
    whom = f"paired with {state.paired_with}" if state.paired else "not paired yet (`missioncontrol telegram pair`)"
    return Part("telegram", True, f"Polling as @{state.bot}, {whom}" if state.bot else "Connecting")
