from datetime import timedelta

import pytest
import time_machine
from django.db import transaction
from django.utils import timezone

from notifications import outbox
from notifications.events import record_event
from notifications.kinds import Kind
from notifications.models import Notice
from notifications.tiers import KINDS_BY_TIER


def test_every_kind_has_exactly_one_tier():
    placed = [kind for kinds in KINDS_BY_TIER.values() for kind in kinds]

    assert sorted(placed) == sorted(Kind), "Give each kind of event its tier in notifications/tiers.py."


def test_a_notice_commits_with_its_event_or_not_at_all(db):
    record_event(Kind.MISSION_PROPOSED, "Before there was anyone to tell.")
    outbox.open_outbox({})
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        record_event(Kind.MISSION_PROPOSED, "Undone.")
        raise ZeroDivisionError
    for kind in (Kind.MISSION_FAILED, Kind.TASK_COMPLETED, Kind.TASK_FAILED):
        record_event(kind, "Kept.")

    notices = Notice.objects.order_by("pk").values_list("event__kind", "tier")
    assert list(notices) == [("mission_failed", "immediate"), ("task_completed", "digest")]


def test_the_outbox_adds_one_query_to_an_event(db, django_assert_num_queries):
    outbox.open_outbox({})
    with transaction.atomic(), django_assert_num_queries(2):
        record_event(Kind.TASK_COMPLETED, "Landed.")


def test_muting_for_a_time_ends_by_itself(db):
    outbox.open_outbox({})
    outbox.mute(timezone.now() + timedelta(hours=1))
    record_event(Kind.MISSION_FAILED, "Held.")
    assert not outbox.has_urgent_events()

    with time_machine.travel(timezone.now() + timedelta(minutes=61)):
        assert outbox.has_urgent_events()
