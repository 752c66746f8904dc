"""Ownership of work. A lease fences its holder's writes, and is how anyone tells the holder to stop."""

import logging
import os
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum, auto
from functools import cache

import psutil
from django.conf import settings
from django.db import DatabaseError, transaction
from django.db.models import BooleanField, ExpressionWrapper, Q
from django.db.models.functions import Now

from agents.models import Lease
from missioncontrol.database import release_connection, run_sql
from missioncontrol.threads import start_once

POLL_SECONDS = 0.25
THAW_SECONDS = 5  # Workers that were stopped together are not all continued in the same instant.

logger = logging.getLogger(__name__)


class LeaseLost(Exception):
    """The work belongs to someone else. The job ends, and changes nothing more."""


class StopReason(StrEnum):
    CANCEL = auto()
    PAUSE = auto()
    SHUTDOWN = auto()
    DEADLINE = auto()
    HALT = auto()  # By the gateway, which leaves its reason in the run.
    LOST = auto()


@dataclass
class Hold:
    """A lease, as its holder sees it."""

    name: str
    watchful: bool = True
    id: uuid.UUID = field(default_factory=uuid.uuid4)
    stop: threading.Event = field(default_factory=threading.Event)
    stop_reason: StopReason | None = None
    deadline: float | None = None

    def interrupt(self, reason: StopReason) -> None:
        self.stop_reason = self.stop_reason or reason
        self.stop.set()

    @contextmanager
    def fenced(self) -> Iterator[None]:
        """A transaction that is refused if the lease is gone, and during which it cannot be taken away."""
        with transaction.atomic():
            if not pin_leases([self.id]):
                self.interrupt(StopReason.LOST)
                raise LeaseLost(self.name)
            yield

    def hand_over(self) -> None:
        """Give the lease up with this transaction, so that the job which it wakes finds the work free."""
        Lease.objects.filter(pk=self.id).delete()
        transaction.on_commit(lambda: _held.pop(self.id, None))


_claimed: set[uuid.UUID] = set()  # Every lease this process answers for, from before its row exists.
_held: dict[uuid.UUID, Hold] = {}
_holding = threading.Event()
_shutting_down = threading.Event()


@contextmanager
def hold_lease(name: str, *, pausable: bool = True, watchful: bool = True) -> Iterator[Hold]:
    """Own the work called `name`, or raise LeaseLost. Stopping all agents interrupts only what is `pausable`.

    A lease that is not `watchful` hears of a stop later, and costs next to nothing to hold for days.
    """
    hold = Hold(name, watchful)
    _claimed.add(hold.id)
    try:
        if _shutting_down.is_set() or not _insert(hold, pausable):
            raise LeaseLost(name)
        _held[hold.id] = hold
        _holding.set()
        start_once(_keep_leases)
        if _shutting_down.is_set():
            hold.interrupt(StopReason.SHUTDOWN)
        yield hold
    finally:
        _claimed.discard(hold.id)
        if _held.pop(hold.id, None):
            with suppress(DatabaseError):  # The sweep removes it then.
                Lease.objects.filter(pk=hold.id).delete()


def _insert(hold: Hold, pausable: bool) -> bool:
    statement = (
        "INSERT INTO agents_lease (id, name, host, pid, process_started, expires_at, pausable, stop_reason) "
        "VALUES (%s, %s, %s, %s, %s, now() + %s * interval '1 second', %s, '') ON CONFLICT DO NOTHING RETURNING id"
    )
    holder = (this_host(), os.getpid(), psutil.Process().create_time())
    return bool(run_sql(statement, hold.id, hold.name, *holder, settings.LEASE_SECONDS, pausable))


def pin_leases(ids: list[uuid.UUID]) -> set[uuid.UUID]:
    """Those of the leases that still exist. They cannot be removed before this transaction ends."""
    return {lease_id for (lease_id,) in run_sql("SELECT id FROM agents_lease WHERE id = ANY(%s) FOR KEY SHARE", ids)}


def request_stop(name: str, reason: StopReason) -> None:
    Lease.objects.filter(name=name).update(stop_reason=reason)


def interrupt_for_shutdown() -> None:
    _shutting_down.set()
    for hold in list(_held.values()):
        hold.interrupt(StopReason.SHUTDOWN)


def remove_dead_leases() -> None:
    expired = ExpressionWrapper(Q(expires_at__lt=Now()), BooleanField())
    # Our own are alive even if they have run out, as they all have when the machine wakes from sleep.
    others = (lease for lease in Lease.objects.annotate(expired=expired) if lease.pk not in _claimed)
    dead = [lease for lease in others if lease.expired or _holder_is_gone(lease)]
    if not dead:
        return
    with transaction.atomic():
        # A holder in the middle of a transaction keeps its lease until a later sweep.
        free = Lease.objects.filter(pk__in=[lease.pk for lease in dead]).select_for_update(skip_locked=True)
        Lease.objects.filter(pk__in=free).delete()
    for holder in filter(_is_frozen, {holder for lease in dead if (holder := _find_holder(lease))}):
        timer = threading.Timer(THAW_SECONDS, _kill_if_frozen, [holder])
        timer.daemon = True
        timer.start()


def _holder_is_gone(lease: Lease) -> bool:
    # This process no longer claims a lease of its own that is asked about.
    return lease.host == this_host() and (lease.pid == os.getpid() or _find_holder(lease) is None)


def _find_holder(lease: Lease) -> psutil.Process | None:
    """Its process, if that is alive on this host. One that merely has the same id is not it."""
    if lease.host == this_host():
        with suppress(psutil.Error):
            process = psutil.Process(lease.pid)
            if process.status() != psutil.STATUS_ZOMBIE and abs(process.create_time() - lease.process_started) <= 1:
                return process
    return None


def _is_frozen(process: psutil.Process) -> bool:
    try:
        return bool(process.status() == psutil.STATUS_STOPPED)
    except psutil.Error:
        return False


def _kill_if_frozen(holder: psutil.Process) -> None:
    """Its agents run on and its worktrees stay locked for as long as it lives, so their tasks could not resume."""
    if _is_frozen(holder):
        logger.warning("Killing process %s, which is stopped and has let its leases run out.", holder.pid)
        with suppress(psutil.Error):
            holder.kill()


@cache
def this_host() -> str:
    return settings.HOME.secret("host")[:16]


def _keep_leases() -> None:
    renewed = time.monotonic()
    while _holding.wait():
        restful = _held and not any(hold.watchful for hold in list(_held.values()))
        time.sleep(settings.LEASE_SECONDS / 15 if restful else POLL_SECONDS)
        _holding.clear()
        if not (holds := list(_held.values())):
            renewed = time.monotonic()
            continue
        _holding.set()
        leases = Lease.objects.filter(pk__in=[hold.id for hold in holds])
        try:
            if time.monotonic() - renewed > settings.LEASE_SECONDS / 6:
                leases.update(expires_at=Now() + timedelta(seconds=settings.LEASE_SECONDS))
                renewed = time.monotonic()
            _pass_on_stops(holds, dict(leases.values_list("pk", "stop_reason")))
        except DatabaseError as error:
            logger.warning("Could not renew leases: %s", error)
            if time.monotonic() - renewed > settings.LEASE_SECONDS:
                _pass_on_stops(holds, {})
        finally:
            release_connection()


def _pass_on_stops(holds: list[Hold], stop_reasons: dict[uuid.UUID, str]) -> None:
    for hold in holds:
        if reason := stop_reasons.get(hold.id, StopReason.LOST):
            hold.interrupt(StopReason(reason))
        elif hold.deadline is not None and time.monotonic() > hold.deadline:
            hold.interrupt(StopReason.DEADLINE)
