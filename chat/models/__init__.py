from chat.models.conversations import Conversation, Membership, Message, Thread
from chat.models.deliveries import Action, Delivery, Roundtable, RoutingDecision, Turn

__all__ = [
    "Action",
    "Conversation",
    "Delivery",
    "Membership",
    "Message",
    "Roundtable",
    "RoutingDecision",
    "Thread",
    "Turn",
]
