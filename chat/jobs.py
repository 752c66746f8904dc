"""The Celery jobs of chat. Each carries an id, and may arrive twice or never."""

from agents.jobs import job
from agents.runs.hosts import near_project
from chat.turns.closing import recover_turn
from chat.turns.compaction import compact_after
from chat.turns.starting import answer_next
from chat.turns.sweep import sweep_turns


@job
@near_project("conversations__memberships__session")
def answer(session_id: int) -> None:
    answer_next(session_id)


@job
def recover(turn_id: int) -> None:
    recover_turn(turn_id)


@job
def compact(turn_id: int) -> None:
    compact_after(turn_id)


@job
def sweep() -> None:
    sweep_turns()
