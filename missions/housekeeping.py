"""The daily backup, and retention. Runs, the ledger, verdicts and landings are never pruned, so costs always add up."""

import time
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Exists, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.utils import timezone
from pydantic import Field

from agents.models import Packet, RecoveryCase, Run, TranscriptEntry
from agents.policies import Count, Policy, Positive
from missioncontrol.backups.archive import BackupFailed
from missioncontrol.backups.creating import create_backup, list_backups, rotate_backups
from missioncontrol.database import release_connection
from missioncontrol.programs import DownloadFailed
from missions.models import Check, Mission, Task
from notifications.events import record_event
from notifications.kinds import Kind
from notifications.models import Event

BATCH = 500
BACKUP_INTERVAL = timedelta(hours=23, minutes=30)  # Asked hourly, so a full day would drift by an hour each time.
FIRST_BACKUP_AFTER = timedelta(minutes=30)
PRUNED = "[Removed by the retention policy.]"


class Retention(Policy):
    name = "retention"

    transcript_days: Positive = Field(90, le=36_500, description="Days to keep transcripts, packets and check output.")
    event_days: Positive = Field(365, le=36_500, description="Days to keep events.")
    daily_backups: Count = Field(7, le=10_000, description="Daily backups to keep. 0 makes no more of them.")


def back_up_when_due() -> None:
    home, keep = settings.HOME, Retention.current().daily_backups
    ages = [time.time() - file.stat().st_mtime for file in list_backups(home, "daily")]
    if not keep or any(0 <= age < BACKUP_INTERVAL.total_seconds() for age in ages):
        return
    if not MigrationRecorder.Migration.objects.filter(applied__lt=timezone.now() - FIRST_BACKUP_AFTER).exists():
        return  # A database made a moment ago has nothing to lose yet.
    release_connection()
    try:
        create_backup(home, "daily")
    except (BackupFailed, DownloadFailed) as error:
        once = f"backup:{timezone.now().date()}"
        record_event(Kind.BACKUP_FAILED, f"The daily backup failed, and is tried again every hour. {error}", once=once)
    else:
        rotate_backups(home, "daily", keep)


def prune_old_records() -> None:
    retention, now = Retention.current(), timezone.now()
    _prune_transcripts(now - timedelta(days=retention.transcript_days))
    _prune_check_output(now - timedelta(days=retention.transcript_days))
    _prune_events(now - timedelta(days=retention.event_days))


def _unfinished_at(moment: datetime) -> Q:
    """Days are counted from the end of a task or a mission, so that its story goes at once and not bit by bit."""
    return Q(finished_at=None) | Q(finished_at__gte=moment)


def _next_batch(rows: QuerySet) -> list[int]:
    return list(rows.values_list("pk", flat=True)[:BATCH])


def _prune_transcripts(cutoff: datetime) -> None:
    tasks = Task.objects.filter(_unfinished_at(cutoff))
    subjects = tasks.values(name=Concat(Value("task:"), "pk", output_field=TextField()))
    cases = RecoveryCase.objects.filter(status=RecoveryCase.Status.OPEN)
    runs = Run.objects.filter(Exists(Packet.objects.filter(run=OuterRef("pk"))), finished_at__lt=cutoff)
    while batch := _next_batch(runs.exclude(subject__in=subjects).exclude(pk__in=cases.values("run"))):
        with transaction.atomic():
            Packet.objects.filter(run__in=batch).delete()
            TranscriptEntry.objects.filter(run__in=batch).delete()
            TranscriptEntry.objects.bulk_create(
                TranscriptEntry(run_id=run_id, kind=TranscriptEntry.Kind.NOTE, text=PRUNED) for run_id in batch
            )


def _prune_check_output(cutoff: datetime) -> None:
    needed = Task.objects.filter(_unfinished_at(cutoff), checks=OuterRef("pk"))
    checks = Check.objects.filter(~Exists(needed), created_at__lt=cutoff).exclude(output__in=["", PRUNED])
    while batch := _next_batch(checks):
        Check.objects.filter(pk__in=batch).update(output=PRUNED)


def _prune_events(cutoff: datetime) -> None:
    events = Event.objects.filter(
        ~Exists(Task.objects.filter(_unfinished_at(cutoff), pk=OuterRef("task_id"))),
        ~Exists(Mission.objects.filter(_unfinished_at(cutoff), pk=OuterRef("mission_id"))),
        created_at__lt=cutoff,
    )
    while batch := _next_batch(events):
        Event.objects.filter(pk__in=batch).delete()
