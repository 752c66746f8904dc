"""From the outbox to messages: one alert for each thing that needs the operator, and digests of the rest."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from agents.models import AdminRequest, Allowance, Budget, RecoveryCase, Run
from agents.redaction import Redactor
from ceo.models import Rewrite, TelegramMessage
from ceo.preferences import Notifications
from ceo.telegram.cards import card_of, is_on_show, show_card
from ceo.telegram.markup import PIECE, Formatted, shorten
from ceo.telegram.messages import OPEN, Offer, reword, say, say_when_voiced
from ceo.telegram.subjects import state_of, subject_of
from ceo.voice import request_rewrite
from chat.models import Delivery
from missioncontrol.wording import word
from missions.models import Mission, Task
from notifications import outbox
from notifications.kinds import Kind
from notifications.models import Event
from notifications.tiers import Tier

Sort = TelegramMessage.Kind

LINES = 12
STORM_WINDOW = timedelta(minutes=1)
ABOUT_A_TASK = (Kind.QUESTION_ASKED, Kind.REVIEW_NEEDED, Kind.TASK_BLOCKED, Kind.TASK_PERMANENTLY_FAILED)
ABOUT_A_MISSION = (Kind.MISSION_PROPOSED, Kind.MISSION_FAILED)
# These ask for a decision, so they are news only for as long as there is one to make.
ASKING = (
    *ABOUT_A_TASK,
    *ABOUT_A_MISSION,
    *(Kind.ADMIN_REQUESTED, Kind.SPEND_CAP_REACHED, Kind.ALLOWANCE_EXHAUSTED, Kind.RECOVERY_OPENED),
)

logger = logging.getLogger(__name__)


@dataclass
class Alert:
    """The events about one thing. `row` waits for a decision; without one they are only told."""

    row: Any
    events: list[Event] = field(default_factory=list)


@transaction.atomic
def word_alerts() -> None:
    """An event that cannot be made into its card is told plainly, or it would hold up every alert after it."""
    if _try_to_word(events := outbox.take_events(Tier.IMMEDIATE)):
        return
    for event in events:
        if not _try_to_word([event]):
            say(f"{event.summary}\n/inbox shows what needs you.", kind=Sort.ALERT, event_ids=[event.pk])


def _try_to_word(events: list[Event]) -> bool:
    try:
        with transaction.atomic():
            _word(events)
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        logger.exception("An alert could not be worded")
        return False
    return True


def _word(events: list[Event]) -> None:
    if not (alerts := _gather(events)):
        return
    wishes = Notifications.current()
    recent = TelegramMessage.objects.filter(created_at__gt=timezone.now() - STORM_WINDOW)
    room = wishes.max_alerts_per_minute - recent.filter(kind=Sort.ALERT).exclude(event_ids=[]).count()
    night = wishes.is_night()
    if len(alerts) > room:
        _fold(alerts, recent.filter(kind=Sort.STORM).last(), silent=night)
        return
    for alert in alerts:
        _raise(alert, silent=night or _needs_no_sound(alert))


def _gather(events: list[Event]) -> list[Alert]:
    alerts: dict[Any, Alert] = {}
    for event in events:
        if (row := _find_waiting(event)) is not None:
            alerts.setdefault(subject_of(row), Alert(row)).events.append(event)
        elif event.kind not in ASKING:
            alerts.setdefault((event.task_id, event.task_id or event.summary), Alert(None)).events.append(event)
    return [alert for alert in alerts.values() if alert.row is None or not is_on_show(alert.row)]


def _find_waiting(event: Event) -> Any:
    """The row whose card tells of this event, if that still waits for the operator."""
    task = Task.objects.filter(pk=event.task_id).first() if event.task_id else None
    candidates: list[Any] = []
    if event.kind in (*ABOUT_A_TASK, Kind.AGENT_PAUSED) or (event.kind == Kind.RECOVERY_OPENED and task):
        # A task's own cap has had an event of its own, whose card this would repeat.
        candidates = [task.held_by if task and task.held_by_id == task.budget_id else None, task]
    elif event.kind in ABOUT_A_MISSION:
        candidates = [Mission.objects.filter(pk=event.mission_id or 0).first()]
    elif event.kind == Kind.ADMIN_REQUESTED:
        candidates = [AdminRequest.objects.filter(pk=event.data["request"]).first()]
    elif event.kind == Kind.SPEND_CAP_REACHED:
        candidates = [Budget.objects.filter(pk=event.data["budget"]).first()]
    elif event.kind == Kind.ALLOWANCE_EXHAUSTED:
        candidates = [task, Allowance.objects.filter(pk=event.data["allowance"]).first()]
    elif event.kind == Kind.RECOVERY_OPENED:
        candidates = [_if_news(RecoveryCase.objects.filter(pk=event.data["case"]).first())]
    return next((row for row in candidates if state_of(row)), None)


def _if_news(case: RecoveryCase | None) -> RecoveryCase | None:
    """The operator has seen their own chat fail. A think cycle comes round again, or has paused its agent."""
    if case is None or Delivery.objects.filter(turns__case=case, for_operator=True).exists():
        return None
    return None if case.run.kind == Run.Kind.THINK and case.run.ending != Run.Ending.STUCK else case


def _needs_no_sound(alert: Alert) -> bool:
    """A conflict that its author is fixing, or a mission whose failed step has already rung."""
    if isinstance(alert.row, Mission):
        return OPEN.filter(task_id__in=alert.row.tasks.values("pk")).exists()
    return alert.row is None and all(event.kind == Kind.MERGE_CONFLICT for event in alert.events)


def _raise(alert: Alert, *, silent: bool) -> None:
    fields: dict[str, Any] = {"kind": Sort.ALERT, "silent": silent, "event_ids": [event.pk for event in alert.events]}
    if alert.row is None:
        text = shorten("\n".join(dict.fromkeys(event.summary for event in alert.events)), PIECE)
        say(text, task_id=alert.events[0].task_id, rewrite=request_rewrite(Rewrite.Intent.ALERT, text), **fields)
    else:
        card = card_of(alert.row)
        show_card(alert.row, card, rewrite=request_rewrite(card.intent, card.text) if card.intent else None, **fields)


def _fold(alerts: list[Alert], storm: TelegramMessage | None, *, silent: bool) -> None:
    """While a storm lasts, its one message a minute grows."""
    ids = [*(storm.event_ids if storm else []), *(alert.events[-1].pk for alert in alerts)]
    events = Event.objects.filter(pk__in=ids[:LINES]).order_by("pk")
    text = word("ceo/telegram/storm.txt", count=len(ids), events=events, unlisted=len(ids[LINES:]))
    if storm is None:
        say(text, [Offer.to_run("Show what needs me", "/inbox")], kind=Sort.STORM, silent=silent, event_ids=ids)
    else:
        grown = TelegramMessage.objects.filter(pk=storm.pk)
        grown.update(event_ids=ids)
        reword(grown, Formatted.headed(Redactor.of_instance()(text)))


def flush_digest_if_due() -> None:
    if not outbox.has_digest_events():
        return
    wishes = Notifications.current()
    # While the last one has not gone out, its successors would only pile up behind it.
    unsent = TelegramMessage.objects.filter(kind=Sort.DIGEST, status__in=TelegramMessage.UNSENT)
    if outbox.is_digest_due(wishes.digest_interval(), wishes.digest_burst) and not unsent.exists():
        flush_digest()


@transaction.atomic
def flush_digest(*, asked: bool = False) -> bool:
    """Returns whether there was anything to tell."""
    if not (events := outbox.take_events(Tier.DIGEST)):
        return False
    completed = {event.task_id for event in events if event.kind == Kind.TASK_COMPLETED}
    news = [event for event in events if event.kind != Kind.STEP_COMPLETED or event.task_id not in completed]
    news.sort(key=lambda event: event.task_id is not None)
    rest = Counter(event.kind.replace("_", " ") for event in news[LINES:])
    unlisted = ", ".join(f"{count} more: {kind}" for kind, count in rest.items())
    text = word("ceo/telegram/digest.txt", events=news[:LINES], unlisted=unlisted)
    rewrite, ids = request_rewrite(Rewrite.Intent.DIGEST, text), [event.pk for event in events]
    if asked:
        say(text, rewrite=rewrite, event_ids=ids)
    else:
        say_when_voiced(text, rewrite, kind=Sort.DIGEST, event_ids=ids)
    return True
