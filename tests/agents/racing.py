"""Changes that are made at the same moment, each on a connection of its own."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from django.db import connection


def at_once(*changes):
    ready = Barrier(len(changes))

    def carry_out(change):
        try:
            connection.ensure_connection()
            ready.wait(30)
            change()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(changes)) as threads:
        list(threads.map(carry_out, changes))
