"""Django's PostgreSQL backend, with a pool that recovers at once when the server has restarted."""

from typing import Any

import psycopg
from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        connection = super().get_new_connection(conn_params)
        if pool := self.pool:
            try:
                pool.check_connection(connection)
            except psycopg.Error:
                # The others are dead too. The pool's own check would find them one by one, doubling a pause each time.
                pool.drain()
                pool.putconn(connection)
                return super().get_new_connection(conn_params)
        return connection
