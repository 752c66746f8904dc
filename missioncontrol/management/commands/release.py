from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from missioncontrol.backups.archive import BackupFailed
from missioncontrol.backups.creating import create_backup, rotate_backups
from missioncontrol.programs import DownloadFailed

KEPT_BACKUPS = 3


class Command(BaseCommand):
    help = "Bring the database up to date with this version of Mission Control, after backing it up."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--no-backup", action="store_true", help="For a database that is backed up otherwise.")

    def handle(self, *args: object, verbosity: int, no_backup: bool, **options: object) -> None:
        with _alone():
            if no_backup or not _is_upgrade():
                call_command("migrate", interactive=False, verbosity=verbosity)
            else:
                _upgrade(verbosity)


def _upgrade(verbosity: int) -> None:
    try:
        backup = create_backup(settings.HOME, "upgrade")
    except (BackupFailed, DownloadFailed) as error:
        raise CommandError(f"Nothing was migrated, because the backup that comes first failed. {error}") from error
    try:
        call_command("migrate", interactive=False, verbosity=verbosity)
    except Exception as error:  # A migration can raise anything.
        remedy = f"To go back, install the earlier version and run `missioncontrol restore --replace '{backup}'`."
        raise CommandError(f"A migration failed. {remedy} The cause: {' '.join(str(error).split())}") from error
    # Only now, or repeated tries of a failing upgrade would push out the backup from before the first.
    rotate_backups(settings.HOME, "upgrade", KEPT_BACKUPS)


def _is_upgrade() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.loader.applied_migrations and executor.migration_plan(executor.loader.graph.leaf_nodes()))


@contextmanager
def _alone() -> Iterator[None]:
    with connection.cursor() as cursor:
        # A migration takes as long as it takes, and hosts that start together take turns.
        cursor.execute("SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0")
        cursor.execute("SELECT pg_advisory_lock(hashtext('release'))")
    try:
        yield
    finally:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_unlock(hashtext('release'))")
            cursor.execute("RESET lock_timeout; RESET idle_in_transaction_session_timeout")
