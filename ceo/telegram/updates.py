"""Acting on one update from Telegram: who may speak, and what their words or their tap mean."""

import logging
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.db import InterfaceError, OperationalError, transaction
from django.db.models import Q

from agents.redaction import Redactor
from agents.runs.leases import Hold
from ceo.models import TelegramLink, TelegramMessage
from ceo.telegram.buttons import press
from ceo.telegram.cards import show_card
from ceo.telegram.commands import list_commands, run_command
from ceo.telegram.conversation import tell_ceo
from ceo.telegram.link import finish_pairing, lock_link
from ceo.telegram.markup import shorten
from ceo.telegram.messages import say
from ceo.telegram.subjects import state_of
from missioncontrol.actor import OPERATOR
from missioncontrol.errors import Declined, describe_missing
from missioncontrol.wording import word
from missions.models import Task
from missions.tasks.decisions import guide_task

Json = dict[str, Any]

# As many as one poll returns. They are a list and not a high-water mark, as ids start anew after a quiet week.
REMEMBERED_UPDATES = 100
TOAST = 200
FAILED = "That went wrong inside Mission Control, and nothing was changed. The bot's log has the details."

logger = logging.getLogger(__name__)


def handle_update(update: Json, hold: Hold) -> str | None:
    """Act on it once, in the transaction that marks it as handled. Returns the answer to the operator's tap."""
    with hold.fenced():
        link = lock_link()
        if update["update_id"] in link.handled:
            return None
        toast = _act_safely(update, link)
        link.handled = [*link.handled, update["update_id"]][-REMEMBERED_UPDATES:]
        link.save()
    return toast


def _act_safely(update: Json, link: TelegramLink) -> str | None:
    tap, paired, admitted = update.get("callback_query"), False, False
    try:
        with transaction.atomic():  # Its own, so that a greeting which fails cannot undo it in silence.
            paired = _pairs(update.get("message", {}), link)
        if not (admitted := _is_from_operator(update, link)):
            return None
        with transaction.atomic():
            if tap:
                return shorten(Redactor.of_instance()(press(tap.get("data", ""))), TOAST)
            list_commands(greeting=True) if paired else _read(update["message"], link)
            return None
    except (OperationalError, InterfaceError):
        raise  # Nothing is wrong with the update, so it is left to come again.
    except Declined as declined:
        problem = str(declined)
    except ObjectDoesNotExist as missing:
        problem = describe_missing(missing)
    except Exception:
        logger.exception("Update %s could not be handled", update["update_id"])
        problem = FAILED
    if not admitted:
        logger.warning("Passed over update %s: %s", update["update_id"], problem)
        link.refresh_from_db()  # A pairing that failed half-way must not be saved.
        return None
    say(f"You are paired, but the greeting failed. {problem}" if paired else problem)
    return "" if tap else None


def _is_from_operator(update: Json, link: TelegramLink) -> bool:
    sent: Json = update.get("callback_query") or update.get("message") or {}
    chat = (sent.get("message") or sent).get("chat", {})
    return link.user_id is not None and (sent.get("from", {}).get("id"), chat.get("id")) == (link.user_id, link.chat_id)


def _pairs(message: Json, link: TelegramLink) -> bool:
    words, user = message.get("text", "").split(), message.get("from", {})
    # An anonymous admin or a channel speaks under an id that many people share.
    if len(words) != 2 or words[0].partition("@")[0].lower() != "/start" or user.get("is_bot", True):
        return False
    name = f"@{user['username']}" if "username" in user else user["first_name"]
    return finish_pairing(link, words[1], user_id=user["id"], user_name=name, chat_id=message["chat"]["id"])


def _read(message: Json, link: TelegramLink) -> None:
    text, key = message.get("text", "").strip(), f"{link.bot_id}:{link.chat_id}:{message['message_id']}"
    if not text:
        say("I can read only text.")
    elif "forward_origin" in message:
        tell_ceo(word("ceo/telegram/quoted.txt", text="", relation="Forwarded, and not my own words", quoted=text), key)
    elif text.startswith("/") and "/" not in (name := text.split()[0])[1:]:
        if name.partition("@")[2].lower() in ("", link.bot_name.lower()):
            run_command(text)
    elif answered := _find_answered(message, link):
        _follow_up(answered, text, key)
    else:
        tell_ceo(text, key)


def _find_answered(message: Json, link: TelegramLink) -> TelegramMessage | None:
    earlier = message.get("reply_to_message", {})
    if earlier.get("from", {}).get("id") != link.bot_id:
        return None
    # Telegram shows a message before the bot learns its id, and of one that arrived unconfirmed it never does.
    unconfirmed = Q(status=TelegramMessage.Status.SENDING) | Q(doubted=True)
    same_words = unconfirmed & Q(text=earlier.get("text") or earlier.get("caption", ""))
    return TelegramMessage.objects.filter(Q(message_id=earlier["message_id"]) | same_words).last()


def _follow_up(answered: TelegramMessage, text: str, key: str) -> None:
    task = Task.objects.filter(pk=answered.task_id or 0).exclude(status=Task.Status.DONE).first()
    if task is None:
        quoted = shorten(answered.text, 1000)
        tell_ceo(word("ceo/telegram/quoted.txt", text=text, relation="In reply to", quoted=quoted), key)
        return
    asked = task.awaiting == Task.Awaiting.ANSWER
    if asked and answered.state != state_of(task):
        say(f"Not passed on: {task} has a question that you did not reply to. Reply to it below.", silent=True)
        show_card(task, silent=True)
        return
    task = guide_task(task.pk, text, by=OPERATOR)
    later = f" It is {task.status}, so its author hears this once you retry it." if task.is_stuck else ""
    say(f"Answered the question of {task}." if asked else f"Passed on to {task}.{later}", task_id=task.pk, silent=True)
