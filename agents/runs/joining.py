"""What a worker in a data home of its own must get right before it may work for an instance."""

import os

import psycopg
import redis
from django.conf import settings
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from agents.models import Host, Project, Provider
from agents.runs.hosts import fingerprint_key
from missioncontrol.errors import Refused
from missioncontrol.heartbeats import redis_client

KEY = "the main host's MISSIONCONTROL_SECRET_KEY, or else the text of secrets/secret-key in its data home"
NEEDED = {
    "REDIS_URL": "the Redis server that the main host uses",
    "MISSIONCONTROL_SECRET_KEY": KEY,
    "MISSIONCONTROL_URL": "the address at which agents on this host reach the web server",
}


def require_fit_to_join() -> None:
    if missing := [f"Set {name} to {what}." for name, what in NEEDED.items() if not os.environ.get(name)]:
        raise Refused(" ".join(missing))
    _require_servers()
    _require_same_schema()
    _require_same_key()


def _require_servers() -> None:
    try:
        psycopg.connect(settings.HOME.database_url(), connect_timeout=10).close()  # The pool would hide the cause.
        redis_client().ping()
    except psycopg.Error as error:
        raise Refused(f"The database in DATABASE_URL does not answer: {error}") from None
    except redis.RedisError as error:
        raise Refused(f"The server in REDIS_URL does not answer: {error}") from None


def _require_same_schema() -> None:
    loader = MigrationLoader(connection)
    known, applied = set(loader.disk_migrations), set(loader.applied_migrations)
    if not applied:
        raise Refused("The database in DATABASE_URL is empty. Check its name, and start the main host first.")
    if applied - known:
        raise Refused("The database belongs to a newer version. Install the main host's version here.")
    if known - applied:
        raise Refused("The database belongs to an older version. Upgrade and start the main host first.")


def _require_same_key() -> None:
    wrong = Refused(f"MISSIONCONTROL_SECRET_KEY is not this instance's key. Set it to {KEY}.")
    main = Host.objects.filter(main=True).order_by("seen_at").last()
    if main and main.fingerprint != fingerprint_key():
        raise wrong
    try:
        Project.objects.first(), Provider.objects.first()  # Reading them decrypts their secrets.
    except Refused:
        raise wrong from None
