"""What a session knows of its conversation: its summary, then a bounded number of the latest messages."""

from collections.abc import Iterable

from django.db.models import Exists, F, OuterRef, QuerySet

from agents.llm import Reply, UserText
from agents.models import Session
from chat.models import Conversation, Delivery, Message, Turn
from chat.reading import Json, cards_by_turn
from missioncontrol import limits
from missioncontrol.wording import word

MOST_MESSAGES = 60
MOST_CHARACTERS = 32_000
LONGEST_MESSAGE = 12_000


def unsummarized(session: Session, conversation_id: int) -> QuerySet[Message]:
    """Newest first, without the messages that the session has yet to be handed."""
    waiting = Delivery.objects.filter(message=OuterRef("pk"), session=session, status__in=Delivery.PENDING)
    messages = Message.objects.filter(~Exists(waiting), conversation=conversation_id, pk__gt=session.summarized_until)
    return messages.annotate(turn_id=F("turn"), delivery_id=F("turn__delivery")).order_by("-pk")


def fitting(newest_first: Iterable[Message], characters: int) -> list[Message]:
    """As many of the latest as fit, oldest first."""
    kept = []
    for message in newest_first:
        if (characters := characters - min(len(message.text), LONGEST_MESSAGE)) < 0:
            break
        kept.append(message)
    return kept[::-1]


def build_turns(turn: Turn) -> list[UserText | Reply]:
    """The conversation as the model gets it, ending with the message to answer."""
    session, conversation, delivery = turn.session, turn.conversation, turn.delivery
    latest = list(unsummarized(session, conversation.pk)[:MOST_MESSAGES])
    earlier_tries = [message for message in latest if vars(message)["delivery_id"] == delivery.pk]
    messages = fitting((message for message in latest if message not in earlier_tries), MOST_CHARACTERS)
    if conversation.is_direct:  # Messages that queued up were posted before the replies that precede them.
        messages.sort(key=lambda message: ((message.agent_id and message.reply_to_id) or message.pk, message.pk))
    cards = cards_of([*messages, *earlier_tries])
    turns: list[UserText | Reply] = []
    if session.summary:
        turns.append(UserText(word("chat/summary.txt", summary=session.summary)))
    for message in messages:
        text = limits.cut(message.text, LONGEST_MESSAGE)
        if message.agent_id != session.agent_id:
            turns.append(UserText(_attributed(conversation, message, text)))
        elif text:
            turns.append(Reply(text))
        if message.agent_id == session.agent_id and (cards[message.pk] or message.partial):
            turns.append(UserText(word("chat/outcome.txt", cards=cards[message.pk], partial=message.partial)))
    done = [card for message in earlier_tries for card in cards[message.pk] if card["status"] != "refused"]
    return [*turns, UserText(_request(turn, done))]


def cards_of(messages: list[Message]) -> dict[int, list[Json]]:
    """By message, for messages from `unsummarized`."""
    turn_ids = {message.pk: vars(message)["turn_id"] for message in messages}
    cards = cards_by_turn(list(filter(None, turn_ids.values())))
    return {message_id: cards[turn_id] for message_id, turn_id in turn_ids.items()}


def _attributed(conversation: Conversation, message: Message, text: str) -> str:
    if conversation.is_direct and message.by_operator:
        return text
    # Quoted, so that an agent's text cannot pass for a message from the operator.
    lines = [text] if message.by_operator else [f"> {line}" for line in text.splitlines()]
    return word("chat/message.txt", message=message, text="\n".join(lines))


def _request(turn: Turn, done: list[Json]) -> str:
    message = turn.delivery.message
    artifacts = list(message.artifacts.order_by("pk"))
    return word(
        "chat/request.txt",
        text=_attributed(turn.conversation, message, message.text),
        message=message,
        artifacts=[(artifact, limits.cut(artifact.text, MOST_CHARACTERS // len(artifacts))) for artifact in artifacts],
        decision=turn.delivery.decision,
        direct=turn.conversation.is_direct,
        done=done,
    )
