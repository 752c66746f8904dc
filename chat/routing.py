"""Who gets a message. It follows from the message's fields alone, and every yes and no is stored with its reason."""

from agents.money.allowances import draw, report_exhausted
from agents.runs.guidance import give_guidance
from chat.models import Conversation, Delivery, Membership, Message, RoutingDecision
from chat.streaming.hints import agent_group, announce
from missioncontrol.actor import Actor
from missioncontrol.queue import enqueue_on_commit
from missions.models import Task

REASONS_TO_DELIVER = {
    "direct": "The conversation is between the operator and this agent.",
    "target": "The message names it as a target.",
    "expected_responder": "It is the thread's expected responder.",
    "opener": "It opened the thread that the message responds in.",
    "everyone": "A request without targets is for every member.",
    "chair": "It chairs the roundtable.",
}
REASONS_TO_WITHHOLD = {
    "own_post": "Not delivered, because an agent is never woken by its own post.",
    "partial": "Not delivered, because the turn that wrote it did not finish.",
    "thread_closed": "Not delivered, because the thread is closed.",
    "not_addressed": "Not delivered, because it is not addressed. It will see the message when it next takes a turn.",
    "not_member": "Not delivered, because it is not a member of the conversation.",
}


def route(message: Message) -> None:
    """Decide for every member and target, in the transaction that stores the message."""
    members = list(message.conversation.memberships.order_by("pk"))
    for member in members:
        rule = _rule_for(message, member.agent_id)
        if rule in REASONS_TO_WITHHOLD:
            withhold(message, member.agent_id, rule, REASONS_TO_WITHHOLD[rule])
        elif task := _task_that_asked(message, member.agent_id):
            give_guidance(task.subject, message.text, by=Actor("agent", message.author, message.agent_id))
            withhold(message, member.agent_id, "guidance", f"Passed to its work on task {task.pk}, where it asked.")
        elif message.agent_id and not draw(message.allowance_id):
            withhold(
                message, member.agent_id, "allowance", report_exhausted(message.allowance_id, message.conversation)
            )
        else:
            deliver(message, member, rule, REASONS_TO_DELIVER[rule], for_operator=message.by_operator)
    for stranger in set(message.targets) - {member.agent_id for member in members}:
        withhold(message, stranger, "not_member", REASONS_TO_WITHHOLD["not_member"])


def _rule_for(message: Message, agent_id: int) -> str:
    conversation, thread = message.conversation, message.thread
    if agent_id == message.agent_id:
        return "own_post"
    if message.partial:
        return "partial"
    if thread and thread.closed:
        return "thread_closed"
    if message.targets:
        return "target" if agent_id in message.targets else "not_addressed"
    if conversation.is_direct:
        return "direct" if message.by_operator or message.expects_reply else "not_addressed"
    rule, addressee = _implied_addressee(message)
    return rule if rule == "everyone" or addressee == agent_id else "not_addressed"


def _implied_addressee(message: Message) -> tuple[str, int | None]:
    conversation, thread = message.conversation, message.thread
    if message.intent == Message.Intent.NOTE:
        return "", None
    if message.intent == Message.Intent.RESPONSE:
        return "opener", thread.opener_id if thread and not message.reply_to_id else None
    if thread and thread.expected_responder_id:
        return "expected_responder", thread.expected_responder_id
    if conversation.kind == Conversation.Kind.ROUNDTABLE:
        table = conversation.roundtable
        return "chair", table.chair_id if table.status in (table.Status.FINISHED, table.Status.STOPPED) else None
    return "everyone", None


def _task_that_asked(message: Message, agent_id: int) -> Task | None:
    """An answer to a question from a task's run belongs with that work, while it is open."""
    asked = message.reply_to
    if message.intent != Message.Intent.RESPONSE or not (asked and asked.agent_id == agent_id and asked.run):
        return None
    return Task.objects.filter(pk=asked.run.task_id or 0, status__in=Task.OPEN).first()


def withhold(message: Message, agent_id: int, rule: str, reason: str) -> RoutingDecision:
    return RoutingDecision.objects.create(message=message, agent_id=agent_id, delivered=False, rule=rule, reason=reason)


def deliver(message: Message, member: Membership, rule: str, reason: str, *, for_operator: bool = False) -> Delivery:
    decision = RoutingDecision.objects.create(
        message=message, agent_id=member.agent_id, delivered=True, rule=rule, reason=reason
    )
    delivery = Delivery.objects.create(
        message=message,
        decision=decision,
        session_id=member.session_id,
        for_operator=for_operator,
        outside=member.outside,
    )
    if member.outside:
        announce(agent_group(member.agent_id))
    else:
        enqueue_on_commit("chat.jobs.answer", member.session_id)
    return delivery
