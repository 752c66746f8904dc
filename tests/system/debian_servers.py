"""PostgreSQL and Redis from Debian's packages, on loopback ports of their own."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import pytest
import redis

from tests.system.instance import free_port, wait_for


@contextmanager
def debian_servers():
    """Yields the variables that name them."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None)
    if programs is None or not Path("/usr/bin/redis-server").exists():
        pytest.skip("Needs Debian's servers: apt-get install postgresql redis-server")
    database_port, redis_port = free_port(), free_port()
    variables = {
        "DATABASE_URL": f"postgresql://postgres@127.0.0.1:{database_port}/postgres",
        "REDIS_URL": f"redis://127.0.0.1:{redis_port}/0",
    }
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        options = {"cwd": folder, "env": {"LC_ALL": "C"}, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        initdb = [programs.with_name("initdb"), "data", "--username=postgres", "--auth=trust", "--no-sync", "-EUTF8"]
        subprocess.run(initdb, check=True, **options)
        for command in (
            [
                programs,
                "-D",
                "data",
                "-h",
                "127.0.0.1",
                "-p",
                str(database_port),
                "-k",
                "",
                "-F",
                "--log_min_messages=fatal",
            ],
            ["/usr/bin/redis-server", "--bind", "127.0.0.1", "--port", str(redis_port), "--save", ""],
        ):
            server = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(server.send_signal, signal.SIGINT)
        wait_for(lambda: _answer(variables))
        yield variables


def _answer(variables):
    try:
        with psycopg.connect(variables["DATABASE_URL"]), redis.Redis.from_url(variables["REDIS_URL"]) as client:
            return client.ping()
    except (psycopg.OperationalError, redis.ConnectionError):
        return False
