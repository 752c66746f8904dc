"""Operations that are performed on a schedule."""

import logging
from typing import Annotated, Any

from django.apps import apps
from django.db import DatabaseError, transaction
from django.utils import timezone
from pydantic import AfterValidator, Field

from agents.access.operations import OPERATIONS, Done, perform
from agents.access.permissions import require_operator
from agents.policies import Locale
from missioncontrol.actor import Actor
from missioncontrol.errors import Declined, Invalid, Refused
from missioncontrol.validation import Input, Title, parse
from missions.models import Routine
from missions.planning.schedule import clean_cron, next_due
from missions.tasks.factory import Duplicate, project_for
from notifications.events import record_event
from notifications.kinds import Kind

NEED_A_PROJECT = ("create_task", "propose_mission")

logger = logging.getLogger(__name__)


class RoutineFields(Input):
    name: Title
    cron: Annotated[Title, AfterValidator(clean_cron)]
    operation: str = "create_task"
    arguments: dict[str, Any] = Field(description="As for POST /api/operations/NAME.")
    enabled: bool = True


class PilingUp(Refused):
    """What the routine would repeat is still open."""


@transaction.atomic
def save_routine(routine_id: int | None, changes: dict[str, Any], *, by: Actor) -> Routine:
    """Add or change one. Times that passed before it had its present schedule, or while it was off, are not due."""
    require_operator(by, "sets up routines")
    routine = Routine() if routine_id is None else _lock(routine_id)
    stored = {name: getattr(routine, name) for name in RoutineFields.model_fields} if routine.pk else {}
    fields = parse(RoutineFields, stored | changes)
    if not stored or (fields.operation, fields.arguments) != (routine.operation, routine.arguments):
        fields.arguments = _check_arguments(fields, by)
    if (fields.cron, fields.enabled) != (routine.cron, routine.enabled):
        routine.due_after = timezone.now()
    vars(routine).update(fields)
    routine.save()
    record_event(Kind.ROUTINE_SAVED, f"Saved {routine}.", about=routine, by=by, routine=routine.pk)
    return routine


def list_repeatable() -> list[str]:
    return sorted(name for name, each in OPERATIONS.items() if each.permission and not each.ends_run)


def _check_arguments(fields: RoutineFields, by: Actor) -> dict[str, Any]:
    if fields.operation not in list_repeatable():
        raise Invalid(operation=f"Give one of {', '.join(list_repeatable())}.")
    try:
        parsed = parse(OPERATIONS[fields.operation].arguments, fields.arguments)
        arguments = parsed.model_dump(mode="json", exclude_unset=True)
        if arguments.get("project") is not None or fields.operation in NEED_A_PROJECT:
            project_for(arguments.get("project"), by)
    except Invalid as error:
        raise Invalid(**{f"arguments.{name}": cause for name, cause in error.fields.items()}) from None
    return arguments


def run_due_routines() -> None:
    if not (routines := list(Routine.objects.filter(enabled=True).order_by("pk").only("cron", "due_after"))):
        return
    zone, now = Locale.current().zone, timezone.now()
    for routine in routines:
        if next_due(routine.cron, routine.due_after, zone) <= now:
            with transaction.atomic():
                unclaimed = Routine.objects.filter(pk=routine.pk, enabled=True, due_after=routine.due_after)
                if unclaimed.update(due_after=now):
                    _run_unattended(_lock(routine.pk))


def _run_unattended(routine: Routine) -> None:
    try:
        run_routine(routine.pk, by=Actor("system", str(routine)[:200]))
    except PilingUp as refusal:
        _record(routine, Kind.ROUTINE_SKIPPED, f"Skipped: {refusal}")
    except Declined as refusal:
        _record(routine, Kind.ROUTINE_FAILED, f"Refused: {refusal}")
    except DatabaseError:
        raise
    except Exception as error:  # It must not come due again at once, or hold up the routines after it.
        logger.exception("Routine %s failed unexpectedly", routine.pk)
        _record(routine, Kind.ROUTINE_FAILED, f"Mission Control itself failed ({error!r}). Its log has the details.")


@transaction.atomic
def run_routine(routine_id: int, *, by: Actor) -> Routine:
    """Run it now, which leaves its schedule as it is."""
    require_operator(by, "runs a routine")
    routine = _lock(routine_id)
    _refuse_while_open(routine)
    done = _perform(routine, by)
    if done.row:
        routine.last_model, routine.last_id = done.row._meta.label, done.row.pk
    _record(routine, Kind.ROUTINE_RAN, done.text)
    return routine


def _refuse_while_open(routine: Routine) -> None:
    """A row of any model counts as open while it has a `finished_at` that is null."""
    if routine.last_id is None:
        return
    last = apps.get_model(routine.last_model)._default_manager.filter(pk=routine.last_id).first()
    if not getattr(last, "finished_at", True):
        raise PilingUp(f"Its last one, {last}, is still open.", gate="open_work")


def _perform(routine: Routine, by: Actor) -> Done:
    try:
        return perform(routine.operation, routine.arguments, by=by)
    except Duplicate as duplicate:
        if duplicate.twin.finished_at is None:
            raise PilingUp(f"The same work is still open as {duplicate.twin}.", gate="duplicate") from None
    # Repeating finished work is what a routine is for, and for the operator the duplicate gate is the last one.
    return perform(routine.operation, routine.arguments | {"force": True}, by=by)


def _record(routine: Routine, kind: Kind, result: str) -> None:
    routine.last_run_at, routine.last_result = timezone.now(), result
    routine.save()
    record_event(kind, f"Routine {routine.pk} ({routine.name}): {result}", about=routine, routine=routine.pk)


def _lock(routine_id: int) -> Routine:
    return Routine.objects.select_for_update().get(pk=routine_id)
