"""The machines that work for this instance: which are there, and which of them a job is for.

Every worker takes jobs from one common queue, and passes on the few that belong to another host's own. Where no
second host is possible, none of this reads or writes anything.
"""

import logging
import socket
import time
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

import psutil
from django.conf import settings
from django.db import DatabaseError
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils.crypto import salted_hmac

from agents.models import Host, Project
from agents.runs.leases import this_host
from missioncontrol.database import release_connection
from missioncontrol.health import Part
from missioncontrol.queue import enqueue

MIN_FREE_DISK = 1024**3
MIN_FREE_MEMORY = 256 * 1024**2
MAIN_IS_GONE = "Its project is a folder on the main host, whose worker is not running. It goes on once that is back."
ON_A_PATH = Project.objects.filter(repo__startswith="/")

Job = Callable[..., None]

logger = logging.getLogger(__name__)


def seen_within(leases: int) -> QuerySet[Host]:
    """The hosts that have reported within so many times the length of a lease, the latest first."""
    since = Now() - timedelta(seconds=settings.LEASE_SECONDS * leases)
    return Host.objects.filter(seen_at__gt=since).order_by("-seen_at")


def live_hosts() -> list[Host]:
    return list(seen_within(1)) if settings.SEVERAL_HOSTS else []


def find_shortage() -> tuple[str, str] | None:
    """What this machine lacks for another run, as a gate and a reason."""
    if psutil.disk_usage(str(settings.HOME.path)).free < MIN_FREE_DISK:
        return "disk", f"Less than 1 GiB of disk is free under {settings.HOME.path}."
    if psutil.virtual_memory().available < MIN_FREE_MEMORY:
        return "memory", "Less than 256 MiB of memory is free."
    return None


def fingerprint_key() -> str:
    return salted_hmac("hosts", "", algorithm="sha256").hexdigest()


def report_presence() -> None:
    key, name, shortage = this_host(), socket.gethostname(), find_shortage()
    facts = {"name": name, "main": not settings.JOINED, "shortage": f"On {name}: {shortage[1]}" if shortage else ""}
    host = Host(key=key, fingerprint=fingerprint_key(), seen_at=Now(), **facts)
    changing = [*facts, "fingerprint", "seen_at"]
    Host.objects.bulk_create([host], update_conflicts=True, unique_fields=["key"], update_fields=changing)


def keep_reporting() -> None:
    while True:
        try:
            report_presence()
        except (DatabaseError, OSError) as error:
            logger.warning("Could not report that this host is there: %s", error)
        finally:
            release_connection()
        time.sleep(settings.LEASE_SECONDS / 6)


def check_hosts() -> Part | None:
    if len(hosts := live_hosts()) < 2 and all(host.main for host in hosts):
        return None
    names = ", ".join(sorted(f"{host} (main)" if host.main else host.name for host in hosts))
    troubles = [host.shortage for host in hosts if host.shortage]
    if not any(host.main for host in hosts):
        troubles.append("The main host has no worker, so projects on a path, the vault and backups wait.")
    return Part("hosts", not troubles, " ".join([f"Working on {names}.", *troubles]))


def queue_of(host_key: str) -> str:
    return f"host-{host_key}"


def send_to(host: Host, job_name: str, *arguments: object) -> None:
    enqueue(job_name, *arguments, queue=queue_of(host.key))


def on_main_host(function: Job) -> Job:
    """For a job about the main host's own files. While that host is gone, it is not done."""

    @wraps(function)
    def route(*arguments: Any) -> None:
        if settings.JOINED and Host.objects.filter(main=True).exists():
            _pass_on(function, arguments, [host for host in live_hosts() if host.main])
        else:
            function(*arguments)

    return route


def near_project(lookup: str, *, needs_room: bool = False) -> Callable[[Job], Job]:
    """For a job that uses a project's clone. `lookup` leads from the project to the id that the job carries.

    A project on a path is left to the main host. A job that `needs_room` leaves a host that is short of it.
    """

    def decorate(function: Job) -> Job:
        @wraps(function)
        def route(row_id: int) -> None:
            if settings.JOINED or (needs_room and settings.SEVERAL_HOSTS):
                hosts = live_hosts()
                on_path = ON_A_PATH.filter(**{lookup: row_id}).exists()
                if on_path and settings.JOINED:
                    return _pass_on(function, [row_id], [host for host in hosts if host.main])
                roomy = [host for host in hosts if not host.shortage]
                short = any(host.shortage for host in hosts if host.key == this_host())
                if needs_room and short and roomy and not on_path:
                    return _pass_on(function, [row_id], roomy)
            return function(row_id)

        return route

    return decorate


def _pass_on(function: Job, arguments: Any, hosts: list[Host]) -> None:
    """With nobody to take it the job is dropped, and a sweep sends it again."""
    if hosts:
        send_to(hosts[0], f"{function.__module__}.{function.__name__}", *arguments)
