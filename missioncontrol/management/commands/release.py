from django.core.management import BaseCommand, call_command
from django.db import connection


class Command(BaseCommand):
    help = "Bring the database up to date with this version of Mission Control."
    requires_system_checks = []

    def handle(self, *args: object, verbosity: int, **options: object) -> None:
        with connection.cursor() as cursor:
            # A migration takes as long as it takes, and hosts that start together take turns.
            cursor.execute("SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0")
            cursor.execute("SELECT pg_advisory_lock(hashtext('release'))")
        try:
            call_command("migrate", interactive=False, verbosity=verbosity)
        finally:
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock(hashtext('release'))")
                cursor.execute("RESET lock_timeout; RESET idle_in_transaction_session_timeout")
