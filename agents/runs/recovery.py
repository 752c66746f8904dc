"""Recovery cases: what a failed or crashed run left behind, kept for the operator and for the next run."""

from collections.abc import Sequence

from django.db import transaction

from agents.access.permissions import require_operator
from agents.models import RecoveryCase, Run
from agents.runs.transcript import partial_output
from missioncontrol.actor import Actor
from missioncontrol.errors import Refused
from notifications.events import record_event
from notifications.kinds import Kind

Status = RecoveryCase.Status

LEAVES_A_CASE = (Run.Ending.ERROR, Run.Ending.CONFIGURATION, Run.Ending.STUCK, Run.Ending.CRASHED)


def open_case(
    run: Run, *, subject: str = "", snapshot: str = "", files: Sequence[str] = (), said: str = ""
) -> RecoveryCase:
    remains = {
        "run": run,
        "partial_output": said or partial_output(run.pk),
        "snapshot": snapshot,
        "partial_files": list(files),
    }
    case, opened = RecoveryCase.objects.update_or_create(
        subject=subject or run.subject, status=Status.OPEN, defaults=remains
    )
    if opened:
        summary = f"The {run.kind} run of {run.agent} on {run.subject.replace(':', ' ')} {run.status}: {run.error}"
        record_event(Kind.RECOVERY_OPENED, summary, about=run, case=case.pk)
    return case


def resolve_cases(subject: str, resolution: str) -> None:
    """The subject has moved on, so its case no longer needs the operator."""
    RecoveryCase.objects.filter(subject=subject, status=Status.OPEN).update(
        status=Status.RESOLVED, resolution=resolution
    )


@transaction.atomic
def close_case(case_id: int, status: Status, resolution: str, *, by: Actor) -> RecoveryCase:
    require_operator(by, "closes recovery cases")
    case = RecoveryCase.objects.select_for_update().get(pk=case_id)
    if case.status == Status.RESOLVED or case.status == status:
        raise Refused(f"Recovery case {case.pk} is already {case.status}.")
    case.status, case.resolution = status, resolution
    case.save(update_fields=["status", "resolution"])
    record_event(
        Kind.RECOVERY_CLOSED,
        f"Recovery case {case.pk} is {status}. {resolution}".strip(),
        about=case.run,
        by=by,
        case=case.pk,
    )
    return case
