"""Free text: an ordinary conversation with the CEO, whose queue is that of its deliveries."""

from django.db import transaction
from django.db.models import QuerySet

from agents.models import AdminRequest
from agents.starter import ensure_ceo
from ceo.models import TelegramLink
from ceo.telegram.cards import is_on_show, show_card
from ceo.telegram.link import lock_link
from ceo.telegram.messages import Offer, say
from chat.conversations import open_briefing
from chat.messages import NewMessage, post_message
from chat.models import Delivery, Message
from chat.reading import Json, deliveries_ahead, describe_messages
from missioncontrol.actor import OPERATOR
from missioncontrol.validation import parse
from missioncontrol.wording import word

KEY = "telegram:"


def tell_ceo(text: str, update: str) -> None:
    ceo = ensure_ceo()
    conversation = open_briefing(ceo, title=f"{ceo} on Telegram", key=f"{KEY}{ceo.pk}", by=OPERATOR)
    message = post_message(conversation.pk, parse(NewMessage, {"text": text, "key": f"{KEY}{update}"}), by=OPERATOR)
    if ahead := deliveries_ahead(message.pk):
        say(f"Queued ({ahead} ahead).", silent=True)


def is_ceo_typing() -> bool:
    return Delivery.objects.filter(status__in=Delivery.PENDING, message__key__startswith=KEY).exists()


def relay_replies(link: TelegramLink) -> None:
    """Pass on the answers to what was asked on Telegram. What was asked in the dashboard is answered there."""
    if not _replies_after(link.relayed).exists():
        return
    with transaction.atomic():
        link = lock_link()
        for reply in describe_messages(list(_replies_after(link.relayed).values_list("pk", flat=True))):
            _relay(reply)
            link.relayed = reply["id"]
        link.save(update_fields=["relayed"])


def _replies_after(message_id: int) -> QuerySet[Message]:
    ours = Message.objects.filter(conversation__key__startswith=KEY, reply_to__key__startswith=KEY, pk__gt=message_id)
    return ours.filter(author_kind="agent").order_by("pk")


def _relay(reply: Json) -> None:
    failed = Delivery.objects.filter(turns__reply=reply["id"], status=Delivery.Status.FAILED)
    offers = [Offer("Try again", "retry_delivery", {"delivery": delivery.pk}) for delivery in failed]
    say(word("ceo/telegram/reply.txt", reply=reply), offers, markdown=True)
    # The operator asked for these, so they come even while notifications are muted.
    for request in AdminRequest.objects.filter(actions__turn=reply["turn"], status=AdminRequest.Status.PENDING):
        if not is_on_show(request):
            show_card(request)
