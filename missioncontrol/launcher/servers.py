"""PostgreSQL and Redis, ready for use: the embedded ones, unless DATABASE_URL or REDIS_URL names another."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.pq import PGconn, Ping

from missioncontrol.home import Home
from missioncontrol.launcher.child import Program
from missioncontrol.launcher.postgres import start_postgres
from missioncontrol.launcher.supervisor import LaunchFailed, Supervisor, supervising
from missioncontrol.programs import program

EXTERNAL_PATIENCE_SECONDS = 5


@contextlib.contextmanager
def running_servers(home: Home, *, durable: bool = True) -> Iterator[Supervisor]:
    """Hold the home and run its servers. Raises `AlreadyRunning` if an instance has it, and so runs them already.

    `durable=False` is for throwaway data.
    """
    with supervising(home) as supervisor:
        start_servers(supervisor, durable=durable)
        yield supervisor


def start_servers(supervisor: Supervisor, *, durable: bool = True) -> None:
    if not os.environ.get("DATABASE_URL"):
        start_postgres(supervisor, durable=durable)
    if os.environ.get("REDIS_URL"):
        _check_external_redis(supervisor.home)
    else:
        _start_valkey(supervisor)
    _wait_for_database(supervisor)


def _start_valkey(supervisor: Supervisor) -> None:
    home = supervisor.home
    socket, config = home.sockets / "valkey.sock", home.state / "valkey.conf"
    socket.unlink(missing_ok=True)
    # In a file, because every user of the machine can read a command line.
    config.write_text(f'port 0\nunixsocket {socket}\nrequirepass {home.secret("valkey")}\nsave ""\nhz 2\n')
    supervisor.start(Program("valkey", [program("valkey-server"), config], {"LC_ALL": "C"}))
    supervisor.wait_until(socket.exists, pause=0.005)


def _check_external_redis(home: Home) -> None:
    import redis

    try:
        with redis.Redis.from_url(home.redis_url(), socket_timeout=EXTERNAL_PATIENCE_SECONDS) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        raise LaunchFailed(f"Cannot use the server in REDIS_URL: {error}") from error


def _wait_for_database(supervisor: Supervisor) -> None:
    """Recovery after a crash takes as long as it takes. Only an external server that stays silent is given up on."""
    try:
        address = make_conninfo(supervisor.home.database_url(), connect_timeout=EXTERNAL_PATIENCE_SECONDS)
    except psycopg.Error:  # Its message would quote the password.
        raise LaunchFailed("DATABASE_URL must look like postgresql://user:password@host:5432/name.") from None
    started, announced = time.monotonic(), False

    def has_settled() -> bool:
        nonlocal announced
        answer = PGconn.ping(address.encode())
        waited = time.monotonic() - started
        if answer == Ping.REJECT and waited > 1 and not announced:
            announced = True
            print("Waiting for the database to finish recovering.", file=sys.stderr)
        if os.environ.get("DATABASE_URL") and answer != Ping.REJECT and waited > EXTERNAL_PATIENCE_SECONDS:
            return True
        return answer == Ping.OK

    supervisor.wait_until(has_settled)
    try:
        psycopg.connect(address).close()
    except psycopg.Error as error:
        which = "the server in DATABASE_URL" if os.environ.get("DATABASE_URL") else "the embedded database"
        raise LaunchFailed(f"Cannot use {which}: {error}") from error
