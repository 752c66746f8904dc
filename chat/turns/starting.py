"""Taking a session's next delivery, if the gates let it."""

from contextlib import ExitStack
from operator import countOf

from django.conf import settings
from django.db.models import QuerySet

from agents.llm import Interrupted
from agents.models import Run, Session
from agents.runs.capacity import Capacity, Verdict
from agents.runs.leases import Hold, hold_lease
from agents.runs.lifecycle import Ending, Outcome, begin_run, queue_run
from agents.runtimes import carry_out
from chat.models import Delivery, Turn
from chat.streaming.hints import announce_change
from chat.turns.assignment import prepare
from chat.turns.closing import BUSY, close_turn
from missions.git import GitError

DELIVERIES = Delivery.objects.select_related(
    "decision", "session__agent__provider", "message__conversation__project", "message__conversation__task"
)
LIVE_TURNS = Turn.objects.filter(status=Turn.Status.RUNNING).values_list("session", "delivery__for_operator")


def answer_next(session_id: int) -> None:
    """Deliveries are answered in order, except that the operator's do not wait behind one that a gate holds."""
    first = _queue(session_id).first()
    if first is None or _answer(first) or first.for_operator:
        return
    if operators := _queue(session_id).filter(for_operator=True).first():
        _answer(operators)


def _queue(session_id: int) -> QuerySet[Delivery]:
    return DELIVERIES.filter(session=session_id, status=Delivery.Status.QUEUED, outside=False).order_by("pk")


def _answer(delivery: Delivery) -> bool:
    """Returns false if a gate holds it."""
    with hold_lease(delivery.subject, pausable=not delivery.for_operator) as hold:
        with hold.fenced():
            turn = _begin(delivery, hold)
            if not isinstance(turn, Turn):
                hold.hand_over()
                return turn.allowed
        close_turn(turn, hold, _speak(turn, hold))
    return True


def _begin(delivery: Delivery, hold: Hold) -> Turn | Verdict:
    """A turn; or a gate's refusal; or a bare verdict if the session is busy, as the end of that turn wakes it again."""
    session = Session.objects.select_for_update(no_key=True).get(pk=delivery.session_id)
    live = dict(LIVE_TURNS.all())
    if session.pk in live:
        return Verdict()
    queued = Delivery.objects.filter(pk=delivery.pk, status=Delivery.Status.QUEUED, outside=False)
    agent, conversation = delivery.session.agent, delivery.message.conversation
    if not (verdict := _check(delivery, taken=countOf(live.values(), delivery.for_operator))).allowed:
        if queued.exclude(why_waiting=verdict.reason).update(gate=verdict.gate, why_waiting=verdict.reason):
            announce_change(conversation.pk)
        return verdict
    if not queued.update(status=Delivery.Status.RUNNING, gate="", why_waiting=""):
        return Verdict()
    run = queue_run(
        Run.Kind.CHAT,
        agent,
        session.run_subject,
        project=conversation.project,
        allowance_id=delivery.message.allowance_id,
        for_operator=delivery.for_operator,
    )
    begin_run(run, hold)
    announce_change(conversation.pk)
    return Turn.objects.create(conversation=conversation, delivery=delivery, session=session, run=run)


def _check(delivery: Delivery, *, taken: int) -> Verdict:
    """Chat has places of its own, so it never waits behind work on tasks."""
    places = settings.WORKER_THREADS // 4
    if not delivery.for_operator:
        capacity = Capacity()
        if not (verdict := capacity.check_chat(delivery.session.agent, delivery.message.conversation.project)).allowed:
            return verdict
        places = min(max(capacity.limits.max_concurrent_runs, 1), places // 2)
    if taken >= places:
        return Verdict(False, BUSY, f"All {places} places for turns at once are taken.")
    return Verdict()


def _speak(turn: Turn, hold: Hold) -> Outcome:
    try:
        with ExitStack() as resources:
            return carry_out(turn.run, hold, prepare(turn, hold, resources))
    except Interrupted:
        return Outcome.of_stop(hold)
    except (GitError, OSError) as error:
        return Outcome(Ending.ERROR, str(error))
