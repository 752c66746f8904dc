"""The morning, evening and weekly briefings. They are stored, so the dashboard has them without Telegram."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from agents.models import Project
from agents.policies import Locale
from agents.redaction import Redactor
from ceo.models import Briefing, BriefingClock, TelegramMessage
from ceo.preferences import Briefings
from ceo.reports import word_briefing
from ceo.telegram.link import read_link
from ceo.telegram.messages import say_when_voiced
from ceo.voice import request_rewrite
from missions.planning.schedule import last_due
from notifications.events import record_event
from notifications.kinds import Kind

PERIODS: dict[str, timedelta] = {
    Briefing.Kind.MORNING: timedelta(hours=14),
    Briefing.Kind.EVENING: timedelta(hours=12),
    Briefing.Kind.WEEKLY: timedelta(days=7),
}


@transaction.atomic
def write_briefing(kind: Briefing.Kind) -> Briefing:
    text = Redactor.of_instance()(word_briefing(kind, PERIODS[kind]))
    briefing = Briefing.objects.create(kind=kind, text=text, rewrite=request_rewrite(kind, text))
    record_event(Kind.BRIEFING_WRITTEN, f"Wrote the {kind} briefing.", briefing=briefing.pk)
    return briefing


def write_due_briefings() -> None:
    """Each once per local date, also if its time is moved. However many were missed, one is caught up."""
    times, zone, now = Briefings.current(), Locale.current().zone, timezone.now()
    clocks = BriefingClock.objects.in_bulk()
    for kind in Briefing.Kind:
        if (clock := clocks.get(kind)) is None:
            BriefingClock.objects.get_or_create(kind=kind, defaults={"after": now})
        elif (cron := times.cron_of(kind)) and (due := last_due(cron, clock.after, now, zone)):
            date = due.astimezone(zone).date()
            with transaction.atomic():
                ours = BriefingClock.objects.filter(kind=kind, after=clock.after).update(after=now, last_date=date)
                if ours and date != clock.last_date and Project.objects.exists():
                    _deliver(write_briefing(kind))


def _deliver(briefing: Briefing) -> None:
    if read_link().chat_id is None:
        return
    # One that muting or an outage has held until now is out of date, and the dashboard keeps it.
    unsent = TelegramMessage.objects.filter(kind=TelegramMessage.Kind.BRIEFING, status=TelegramMessage.Status.PENDING)
    unsent.filter(state=briefing.kind).update(status=TelegramMessage.Status.DROPPED, error="A later one replaced it.")
    say_when_voiced(briefing.text, briefing.rewrite, kind=TelegramMessage.Kind.BRIEFING, state=briefing.kind)
