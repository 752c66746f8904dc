"""Folding older messages into a session's summary. It happens after a turn, so that no reply waits for it."""

from django.db.models.functions import Length

from agents.llm import UserText
from agents.models import Agent, Run, Session
from agents.runs.capacity import Capacity
from agents.runs.leases import hold_lease
from agents.runs.lifecycle import Ending, begin_run, finish_run, queue_run
from agents.runtimes import Assignment, carry_out
from chat.models import Turn
from chat.turns.history import LONGEST_MESSAGE, MOST_CHARACTERS, MOST_MESSAGES, cards_of, fitting, unsummarized
from missioncontrol import limits
from missioncontrol.wording import word

DUE_AT = 2 / 3  # Of what a turn is given, so that a message is summarized before it drops out.
KEPT_MESSAGES = 10
KEPT_CHARACTERS = 8000
LONGEST_SUMMARY = 6000


def is_compaction_due(turn: Turn) -> bool:
    if turn.run.agent.runtime == Agent.Runtime.COMMAND:  # Nothing says that a script can summarize.
        return False
    latest = unsummarized(turn.session, turn.conversation_id).values_list(Length("text"), flat=True)[:MOST_MESSAGES]
    return len(latest) > MOST_MESSAGES * DUE_AT or sum(latest) > MOST_CHARACTERS * DUE_AT


def compact_after(turn_id: int) -> None:
    """If this fails, the history stays bounded all the same, and the next turn tries again."""
    turn = Turn.objects.select_related("delivery", "conversation", "run__agent").get(pk=turn_id)
    subject, agent, for_operator = f"summary:{turn.session_id}", turn.run.agent, turn.delivery.for_operator
    with hold_lease(subject, pausable=not for_operator) as hold:
        if not is_compaction_due(turn):
            return
        latest = list(unsummarized(turn.session, turn.conversation_id)[: MOST_MESSAGES * 2])
        kept = fitting(latest[:KEPT_MESSAGES], KEPT_CHARACTERS)
        older = fitting(latest[len(kept) :], MOST_CHARACTERS + LONGEST_MESSAGE)
        cards = cards_of(older)
        record = [(message, limits.cut(message.text, LONGEST_MESSAGE), cards[message.pk]) for message in older]
        with hold.fenced():
            held = not for_operator and not Capacity().check_chat(agent, None).allowed
            if held or Run.objects.filter(subject=subject, status__in=Run.LIVE).exists():
                return
            run = queue_run(
                Run.Kind.SUMMARY,
                agent,
                subject,
                project=turn.conversation.project,
                allowance_id=turn.run.allowance_id,
                for_operator=for_operator,
            )
            begin_run(run, hold)
        assignment = Assignment(
            duties=word("chat/compaction_duties.txt"),
            turns=[UserText(word("chat/compaction.txt", summary=turn.session.summary, record=record))],
        )
        outcome = carry_out(run, hold, assignment)
        with hold.fenced():
            if outcome.ending == Ending.FINISHED and (summary := limits.cut(outcome.text.strip(), LONGEST_SUMMARY)):
                Session.objects.filter(pk=turn.session_id).update(summary=summary, summarized_until=older[-1].pk)
            finish_run(run, outcome)
