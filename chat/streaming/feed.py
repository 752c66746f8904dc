"""A conversation's turns as events. All of it is read from saved transcripts, so a reader can start anywhere."""

from dataclasses import dataclass
from functools import reduce
from operator import itemgetter, or_

from django.db.models import F, Max, Q

from agents.models import TranscriptEntry
from agents.runs.transcript import group_of
from chat.models import Conversation, Turn
from chat.reading import Json, cards_by_turn
from chat.speech import Speech
from chat.streaming.hints import conversation_group
from missioncontrol import limits

Kind = TranscriptEntry.Kind

TURNS_AT_ONCE = 64  # More than a conversation has members, so that all of its live turns fit.
SHOWN_TOOL_TEXT = 2000


@dataclass
class _Following:
    turn: int
    speech: Speech
    seq: int = 0


class Feed:
    """Without `after`, it starts with the turns under way, from their beginning. Turns are parsed from there anyway."""

    def __init__(self, conversation_id: int, after: int | None) -> None:
        conversation = Conversation.objects.get(pk=conversation_id)
        self.conversation_id = conversation.pk
        self.behind = False
        self._direct = conversation.is_direct
        self._turns = conversation.turns.all()
        self._after = after or 0
        latest = self._turns.aggregate(seq=Max("last_seq"))["seq"] or 0
        self._ended = latest if after is None else min(after, latest)
        self._runs: dict[int, _Following] = {}

    @property
    def groups(self) -> set[str]:
        return {conversation_group(self.conversation_id), *map(group_of, self._runs)}

    def read(self, *, only_entries: bool = False) -> list[Json]:
        """What is new. `only_entries` says that nothing but a transcript is known to have grown."""
        events = [] if only_entries and self._direct else self._find_turns()
        if not self._runs:
            return events
        fresh = reduce(or_, (Q(run=run_id, pk__gt=following.seq) for run_id, following in self._runs.items()))
        # A turn's last entry commits with its end, so whoever sees the end here has all of its entries.
        columns = ("pk", "run", "kind", "text", "tool", "failed", "run__turn__last_seq")
        said, ended = [], set()
        for seq, run_id, kind, text, tool, failed, last_seq in (
            TranscriptEntry.objects.filter(fresh).order_by("pk").values_list(*columns)
        ):
            said += self._hear(self._runs[run_id], seq, kind, text, tool, failed)
            if last_seq:
                ended.add(run_id)
        endings = self._end([self._runs.pop(run_id).turn for run_id in ended]) if ended else []
        return events + sorted(said + endings, key=itemgetter("seq"))

    def _find_turns(self) -> list[Json]:
        unfinished = self._turns.filter(Q(last_seq=None) | Q(last_seq__gt=self._ended))
        columns = ("pk", "run", "run__agent", "run__agent__name", "run__agent__runtime", "delivery__message")
        rows = unfinished.order_by(F("last_seq").asc(nulls_last=True)).values_list(*columns)[:TURNS_AT_ONCE]
        self.behind = len(rows) == TURNS_AT_ONCE
        events = []
        for turn, run_id, agent, name, runtime, message in rows:
            if run_id not in self._runs:
                self._runs[run_id] = _Following(turn, Speech(runtime))
                events.append({"type": "turn", "turn": turn, "agent": agent, "name": name, "reply_to": message})
        return events

    def _hear(self, following: _Following, seq: int, kind: str, text: str, tool: str, failed: bool) -> list[Json]:
        following.seq, shown = seq, following.speech.hear(kind, text)
        if seq <= self._after:
            return []
        events: list[Json] = [{"type": "token", "text": shown}] if shown else []
        if kind == Kind.REASONING:
            events.append({"type": kind, "text": text})
        elif kind in (Kind.TOOL_CALL, Kind.TOOL_RESULT, Kind.NOTE):
            events.append({"type": kind, "text": limits.cut(text, SHOWN_TOOL_TEXT), "tool": tool, "failed": failed})
        return [{**event, "seq": seq, "turn": following.turn} for event in events]

    def _end(self, turn_ids: list[int]) -> list[Json]:
        cards, events = cards_by_turn(turn_ids), []
        for turn in Turn.objects.filter(pk__in=turn_ids).select_related("reply", "delivery"):
            self._ended = max(self._ended, turn.last_seq or 0)
            event = {
                "type": "done",
                "seq": turn.last_seq,
                "turn": turn.pk,
                "status": turn.status,
                "message": turn.reply_id,
                "reply_to": turn.delivery.message_id,
                "text": turn.reply.text if turn.reply else "",
                "actions": cards[turn.pk],
            }
            if turn.status not in (Turn.Status.COMPLETED, Turn.Status.STOPPED):
                event |= {"type": "error", "detail": turn.error, "delivery": turn.delivery_id, "case": turn.case_id}
            events.append(event)
        return events
