from django.contrib import admin

from chat.models import Conversation, Membership, Message, Roundtable, RoutingDecision, Thread
from chat.outcomes import accept_decision, create_task_from
from chat.steering import close_thread, stop_conversation
from missioncontrol.actor import OPERATOR
from missioncontrol.admin.records import Latest, Records, excerpt_column, for_each


class LatestMessages(Latest):
    model = Message
    fields = ["author", "intent", excerpt_column("text")]


class LatestMembers(Latest):
    model = Membership
    fields = ["agent", "session", "outside"]


class LatestDecisions(Latest):
    model = RoutingDecision
    fields = ["agent", "delivered", "reason"]


@admin.register(Conversation)
class Conversations(Records):
    list_display = ["id", "title", "kind", "project", "active_at"]
    list_filter = ["kind"]
    search_fields = ["title"]
    inlines = [LatestMembers, LatestMessages]
    actions = ["stop"]

    @for_each("Stop the replies")
    def stop(self, conversation: Conversation, note: str) -> None:
        stop_conversation(conversation.pk, by=OPERATOR)


@admin.register(Message)
class Messages(Records):
    list_display = ["id", "conversation", "author", "intent", excerpt_column("text"), "created_at"]
    list_filter = ["intent", "author_kind"]
    search_fields = ["text"]
    inlines = [LatestDecisions]
    actions = ["make_task", "accept"]

    @for_each("Make a task of it")
    def make_task(self, message: Message, note: str) -> str:
        return f"Created {create_task_from(message.pk, {}, by=OPERATOR)}."

    @for_each("Accept as a decision")
    def accept(self, message: Message, note: str) -> None:
        accept_decision(message.pk, title=note, by=OPERATOR)


@admin.register(Thread)
class Threads(Records):
    list_display = ["id", "title", "conversation", "expected_responder", "closed"]
    list_filter = ["closed"]
    search_fields = ["title"]
    inlines = [LatestMessages]
    actions = ["close"]

    @for_each("Close")
    def close(self, thread: Thread, note: str) -> None:
        close_thread(thread.pk, note=note, by=OPERATOR)


@admin.register(Membership)
class Memberships(Records):
    list_display = ["id", "conversation", "agent", "outside"]
    search_fields = ["agent__name"]


@admin.register(Roundtable)
class Roundtables(Records):
    list_display = ["id", "conversation", "status", "chair", "rounds", "speeches"]
    list_filter = ["status"]
    search_fields = ["conversation__title"]
