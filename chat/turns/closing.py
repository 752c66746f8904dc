"""The end of a turn: its reply, and what becomes of its delivery."""

from dataclasses import replace

from django.db import connection
from django.db.models import Q

from agents.models import Guidance, Run, Session, TranscriptEntry
from agents.runs.leases import Hold, hold_lease
from agents.runs.lifecycle import Ending, Outcome, finish_run
from agents.runs.recovery import open_case
from chat.actions import abandon_block, perform_block
from chat.conversations import lock_conversation
from chat.floor import pass_floor
from chat.messages import store_message
from chat.models import Delivery, Message, Turn
from chat.speech import Speech
from chat.streaming.hints import announce_change
from chat.turns.compaction import is_compaction_due
from missioncontrol import limits
from missioncontrol.queue import enqueue_on_commit
from missioncontrol.wording import dollars
from notifications.events import record_event
from notifications.kinds import Kind

Status = Turn.Status

BUSY = "concurrent_turns"
DELIVERY_AFTER = {
    Status.COMPLETED: Delivery.Status.COMPLETED,
    Status.STOPPED: Delivery.Status.COMPLETED,
    Status.INTERRUPTED: Delivery.Status.QUEUED,
    Status.FAILED: Delivery.Status.FAILED,
    Status.CRASHED: Delivery.Status.FAILED,
}


def close_turn(turn: Turn, hold: Hold, outcome: Outcome) -> None:
    run, delivery, speech = turn.run, turn.delivery, Speech.of(turn.run)
    if outcome.ending == Ending.FINISHED:
        for block in speech.blocks:
            perform_block(turn, block)
    outcome = _reworded(outcome)
    turn.status, turn.error = _status_after(outcome, delivery), outcome.error
    with hold.fenced():
        turn.conversation = lock_conversation(turn.conversation_id)
        Session.objects.select_for_update(no_key=True).get(pk=turn.session_id)
        delivery.status = DELIVERY_AFTER[Status(turn.status)]
        delivery.save(update_fields=["status"])
        hold.hand_over()
        if run.status in Run.LIVE:
            finish_run(run, outcome)
        if outcome.ending != Ending.FINISHED:
            for block in speech.blocks:
                abandon_block(turn, block)
        if delivery.status == Delivery.Status.FAILED:
            turn.case = open_case(run, subject=delivery.subject, said=speech.text)
        turn.reply = _store_reply(turn, speech.text)
        turn.last_seq = _end_stream(turn)
        turn.save()
        _move_on(turn)


def recover_turn(turn_id: int) -> None:
    """Close a turn whose run ended without it."""
    with hold_lease(Turn.objects.get(pk=turn_id).delivery.subject, pausable=False) as hold:
        turn = Turn.objects.select_related("run__agent", "delivery").get(pk=turn_id)
        if turn.status == Status.RUNNING and turn.run.status not in Run.LIVE:
            close_turn(turn, hold, Outcome(Ending(turn.run.ending), turn.run.error))


def _end_stream(turn: Turn) -> int:
    """A last entry releases any text that was held back. The end has a later number, so one can resume between."""
    TranscriptEntry.objects.create(run=turn.run, kind=TranscriptEntry.Kind.NOTE, text=f"Turn {turn.status}.")
    with connection.cursor() as cursor:
        cursor.execute("SELECT nextval(pg_get_serial_sequence(%s, 'id'))", [TranscriptEntry._meta.db_table])
        return int(cursor.fetchone()[0])


def _is_own_cap(outcome: Outcome) -> bool:
    return outcome.cap is not None and outcome.cap.key == Run.Kind.CHAT


def _reworded(outcome: Outcome) -> Outcome:
    if not (outcome.cap and _is_own_cap(outcome)):
        return outcome
    cap = outcome.cap
    by_tokens = cap.exhausted == cap.Unit.TOKENS
    limit = (
        f"{cap.token_limit:,} tokens, max_run_tokens" if by_tokens else f"{dollars(cap.usd_limit or 0)}, max_chat_usd"
    )
    return replace(outcome, error=f"The cap on one chat message ({limit}) is reached. The next message has its own.")


def _status_after(outcome: Outcome, delivery: Delivery) -> Status:
    """An agent's message waits for a pause or a shared cap to pass. The operator is told at once instead."""
    match outcome.ending:
        case Ending.FINISHED:
            return Status.COMPLETED
        case Ending.CANCELLED:
            return Status.STOPPED
        case Ending.CRASHED:
            return Status.CRASHED
        case Ending.INTERRUPTED:
            return Status.INTERRUPTED
        case Ending.RATE_LIMIT | Ending.CAP if not delivery.for_operator and not _is_own_cap(outcome):
            return Status.INTERRUPTED
    return Status.FAILED


def _store_reply(turn: Turn, text: str) -> Message | None:
    """It goes back to an agent that asked for it. A response expects no reply, so that is where an exchange ends."""
    asked, agent = turn.delivery.message, turn.run.agent
    if turn.status == Status.INTERRUPTED and not text and not turn.actions.exists():
        return None
    asker = asked.agent_id if asked.expects_reply and turn.delivery.decision.rule != "speaker" else None
    reply = Message(
        conversation=turn.conversation,
        thread_id=asked.thread_id,
        reply_to=asked,
        author=agent.name,
        author_kind="agent",
        agent=agent,
        run=turn.run,
        text=text,
        partial=turn.status != Status.COMPLETED,
        intent=Message.Intent.RESPONSE if asked.expects_reply else Message.Intent.NOTE,
        targets=[asker] if asker and asker != agent.pk else [],
        allowance_id=asked.allowance_id,
    )
    store_message(reply)
    return reply


def _move_on(turn: Turn) -> None:
    run, delivery = turn.run, turn.delivery
    said = turn.error or limits.cut(turn.reply.text if turn.reply else "", 300)
    record_event(
        Kind.CONVERSATION_TURN,
        f"{run.agent} in “{turn.conversation.title}”: {said}",
        about=run,
        by=run.actor,
        conversation=turn.conversation_id,
        turn=turn.pk,
        message=delivery.message_id,
        reply=turn.reply_id,
        status=turn.status,
    )
    announce_change(turn.conversation_id)
    if delivery.status != Delivery.Status.QUEUED:
        pass_floor(delivery, turn.reply)
    queued = Delivery.objects.filter(status=Delivery.Status.QUEUED, outside=False).order_by("pk")
    own, next_for_a_place = queued.filter(session=turn.session_id), queued.filter(gate=BUSY)
    woken = queued.filter(Q(pk__in=own.values("pk")[:1]) | Q(pk__in=next_for_a_place.values("pk")[:2]))
    for session_id in set(woken.values_list("session", flat=True)):
        enqueue_on_commit("chat.jobs.answer", session_id)
    if turn.status == Status.COMPLETED:
        # It has heard how its admin requests were decided, and its history shows that from now on.
        Guidance.objects.filter(subject=run.subject, created_at__lt=run.created_at).delete()
        if is_compaction_due(turn):
            enqueue_on_commit("chat.jobs.compact", turn.pk)
