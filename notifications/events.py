"""The event log. A change and its event commit together."""

from functools import partial
from typing import Any, Protocol

from django.db import transaction

from missioncontrol.actor import SYSTEM, Actor
from missioncontrol.database import lock_until_commit
from notifications import live
from notifications.kinds import Kind
from notifications.models import Event
from notifications.outbox import add_notice


class Subject(Protocol):
    @property
    def event_ids(self) -> dict[str, int | None]:
        """The event's `project_id`, `task_id` and so on."""


@transaction.atomic(savepoint=False)
def record_event(
    kind: Kind, summary: str, *, about: Subject | None = None, by: Actor = SYSTEM, once: str = "", **data: Any
) -> Event | None:
    """Record an event, unless one with the key `once` has been recorded before."""
    if once:
        lock_until_commit(once)
        if Event.objects.filter(dedup_key=once).exists():
            return None
    ids = about.event_ids if about else {}
    if by.agent_id:
        ids = ids | {"agent_id": by.agent_id}
    event = Event.objects.create(kind=kind, summary=summary, actor=by.name, data=data, dedup_key=once, **ids)
    add_notice(event.pk, kind)
    transaction.on_commit(partial(live.publish, live.EVENTS, {"type": "event", "id": event.pk, "kind": kind, **ids}))
    return event
