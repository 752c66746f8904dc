"""What a run says and does, redacted and saved while it happens."""

import itertools
import logging
import threading
from typing import Any

from django.db import DatabaseError, connection, transaction

from agents.models import Run, TranscriptEntry
from agents.redaction import Redactor
from agents.runs.leases import pin_leases
from missioncontrol import limits
from missioncontrol.database import release_connection
from missioncontrol.threads import start_once
from notifications import live

BATCH_SECONDS = 0.1

Kind = TranscriptEntry.Kind
logger = logging.getLogger(__name__)

# One queue for all runs of the process, so that fifty streams cost one transaction for each batch and not fifty.
_unsaved: list[TranscriptEntry] = []
_queue_lock = threading.Lock()
_save_lock = threading.Lock()
_has_unsaved = threading.Event()
_hurry = threading.Event()


def group_of(run_id: int) -> str:
    """The Channels group that hears each saved entry of a run."""
    return f"run.{run_id}"


class Transcript:
    def __init__(self, run: Run, redact: Redactor) -> None:
        self._run = run
        self._redact = redact
        self._size = 0
        self._begun: set[Kind] = set()
        self._held_back = dict.fromkeys(TranscriptEntry.STREAMED, "")

    def stream(self, kind: Kind, piece: str) -> None:
        """Add the next piece of text, reasoning or a program's output."""
        if self._size <= limits.TRANSCRIPT:
            ready, self._held_back[kind] = self._redact.split(self._held_back[kind] + piece)
            if ready:
                self._queue(TranscriptEntry(kind=kind, text=ready))
                if kind not in self._begun and self._run.kind == Run.Kind.CHAT:  # Someone waits for the first words.
                    self._begun.add(kind)
                    _hurry.set()

    def add(self, kind: Kind, text: str, *, tool: str = "", failed: bool = False) -> None:
        self._end_streams()
        self._queue(TranscriptEntry(kind=kind, text=self._redact(text), tool=tool[:100], failed=failed))

    def save(self) -> None:
        """Return once everything so far is in the database."""
        self._end_streams()
        _save_batch()

    def _end_streams(self) -> None:
        for kind, rest in self._held_back.items():
            if rest:
                self._held_back[kind] = ""
                self._queue(TranscriptEntry(kind=kind, text=self._redact(rest)))

    def _queue(self, entry: TranscriptEntry) -> None:
        if self._size > limits.TRANSCRIPT:
            return
        self._size += len(entry.text)
        if self._size > limits.TRANSCRIPT:
            entry = TranscriptEntry(kind=Kind.NOTE, text=f"[The rest is cut at {limits.TRANSCRIPT:,} characters.]")
        entry.run = self._run
        with _queue_lock:
            _unsaved.append(entry)
        _has_unsaved.set()
        start_once(_save_forever)


def _save_forever() -> None:
    while _has_unsaved.wait():
        _has_unsaved.clear()
        _hurry.clear()
        try:
            _save_batch()
        except DatabaseError as error:
            logger.warning("Could not save transcripts yet: %s", error)
            _has_unsaved.set()
        finally:
            release_connection()
        _hurry.wait(BATCH_SECONDS)


def _save_batch() -> None:
    if not _unsaved:
        return
    # Before the lock, whose holder must not wait for a pool that those behind it have emptied.
    connection.ensure_connection()
    with _save_lock:
        with _queue_lock:
            batch = _unsaved[:]
        if not batch:
            return
        with transaction.atomic():
            leases = pin_leases(list({entry.run.lease_id for entry in batch if entry.run.lease_id}))
            owned = sorted((entry for entry in batch if entry.run.lease_id in leases), key=lambda entry: entry.run_id)
            saved = TranscriptEntry.objects.bulk_create(_joined(owned))
        with _queue_lock:
            del _unsaved[: len(batch)]
        for entry in saved:
            live.publish(group_of(entry.run_id), {"type": "entry", "run": entry.run_id, **describe(entry)})


def _joined(entries: list[TranscriptEntry]) -> list[TranscriptEntry]:
    """New entries in which neighbouring pieces of one stream are one."""
    joined = []
    for (run_id, kind), neighbours in itertools.groupby(entries, key=lambda entry: (entry.run_id, entry.kind)):
        pieces = list(neighbours)
        groups = [pieces] if kind in TranscriptEntry.STREAMED else [[piece] for piece in pieces]
        for group in groups:
            last, text = group[-1], "".join(piece.text for piece in group)
            fields = {"tool": last.tool, "failed": last.failed, "created_at": group[0].created_at}
            joined.append(TranscriptEntry(pk=last.pk, run_id=run_id, kind=kind, text=text, **fields))
    return joined


def describe(entry: TranscriptEntry) -> dict[str, Any]:
    return {"seq": entry.pk, "kind": entry.kind, "text": entry.text, "tool": entry.tool, "failed": entry.failed}


def read_steps(run_id: int, *, after: int = 0, limit: int | None = None) -> list[TranscriptEntry]:
    """A run's steps, with streamed pieces joined. Each has the id of its last piece."""
    return _joined(list(TranscriptEntry.objects.filter(run=run_id, pk__gt=after).order_by("pk")[:limit]))


def partial_output(run_id: int, limit: int = 6000) -> str:
    """The end of what a run said and did, for whoever takes over from it."""
    latest = TranscriptEntry.objects.filter(run=run_id).exclude(kind=Kind.REASONING).order_by("-pk")[:500]
    lines = [
        step.text if step.kind in TranscriptEntry.STREAMED else f"[{step.tool or step.kind}] {step.text[:300]}"
        for step in _joined(list(latest)[::-1])
    ]
    return limits.cut("\n".join(lines).strip(), limit)
