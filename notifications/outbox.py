"""Events on their way to the operator: the outbox, when a digest is due, and muting."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import partial

from django.db import transaction
from django.db.models import Count, Min, Q
from django.utils import timezone

from missioncontrol.database import lock_until_commit, run_sql
from missioncontrol.errors import Refused
from notifications import live
from notifications.kinds import Kind
from notifications.models import Event, Notice, Recipient
from notifications.tiers import TIERS, Tier

GROUP = "outbox"
URGENT = "urgent"

# One round trip, which writes nothing for a silent kind or while there is nobody to tell.
ADD_NOTICE = """
    INSERT INTO notifications_notice (event_id, tier)
    SELECT %s, tier FROM (SELECT coalesce(tiers ->> %s, %s) AS tier FROM notifications_recipient LIMIT 1) AS wanted
    WHERE tier <> 'silent' RETURNING tier
"""


def add_notice(event_id: int, kind: Kind) -> None:
    if run_sql(ADD_NOTICE, event_id, kind.value, TIERS.get(kind, Tier.SILENT).value) == [(Tier.IMMEDIATE,)]:
        announce(URGENT)


def announce(hint: str) -> None:
    """Wake whoever sends, once this transaction has committed."""
    transaction.on_commit(partial(live.publish, GROUP, {"type": hint}))


def take_events(tier: Tier) -> list[Event]:
    """Empty one tier of the outbox, oldest first. The caller stores its messages in the same transaction."""
    lock_until_commit(f"outbox:{tier}")
    events = list(Event.objects.filter(notice__tier=tier).order_by("pk"))
    Notice.objects.filter(pk__in=[event.pk for event in events]).delete()
    return events


def has_urgent_events() -> bool:
    return Notice.objects.filter(tier=Tier.IMMEDIATE).exists() and not is_muted()


def has_digest_events() -> bool:
    return Notice.objects.filter(tier=Tier.DIGEST).exists()


def is_digest_due(interval: timedelta, burst: int) -> bool:
    """Digests go at whole multiples of `interval` on the clock, and as soon as `burst` events have gathered."""
    found = Notice.objects.filter(tier=Tier.DIGEST).aggregate(count=Count("*"), oldest=Min("event__created_at"))
    if not found["count"] or is_muted():
        return False
    seconds = interval.total_seconds()
    return found["count"] >= burst or found["oldest"].timestamp() // seconds < timezone.now().timestamp() // seconds


def open_outbox(tiers: Mapping[Kind, Tier]) -> None:
    close_outbox()
    Recipient.objects.create(tiers=tiers)


def close_outbox() -> None:
    Recipient.objects.all().delete()
    Notice.objects.all().delete()


def override_tiers(tiers: Mapping[Kind, Tier]) -> None:
    Recipient.objects.update(tiers=tiers)


def mute(until: datetime | None) -> None:
    """Events go on gathering in the outbox."""
    if not Recipient.objects.update(muted=True, muted_until=until):
        raise Refused("Nobody is paired, so there are no notifications to mute.")


def unmute() -> None:
    Recipient.objects.update(muted=False, muted_until=None)
    announce(URGENT)


def find_muted() -> Recipient | None:
    return Recipient.objects.filter(Q(muted_until=None) | Q(muted_until__gt=timezone.now()), muted=True).first()


def is_muted() -> bool:
    return find_muted() is not None
