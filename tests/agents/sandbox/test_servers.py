"""Against this test process's own PostgreSQL and Valkey, started as `up` starts them."""

import subprocess
import sys

import psycopg
import pytest
import redis
from django.conf import settings

CONNECT = """
import socket
for path in {paths!r}:
    try:
        socket.socket(socket.AF_UNIX).connect(path)
        print("connected")
    except OSError:
        print("refused")
"""


@pytest.mark.parametrize("network", [False, True])
def test_a_command_reaches_neither_embedded_server_nor_their_passwords(db, python, run, network):
    home = settings.HOME
    code = CONNECT.format(paths=[str(home.sockets / name) for name in (".s.PGSQL.5432", "valkey.sock")])
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["connected"] * 2

    assert python(code, network=network).output.split() == ["refused"] * 2
    files = " ".join(f"'{home.path / name}'" for name in ("secrets/postgres", "secrets/valkey", "state/valkey.conf"))
    seen = run(f"cat {files}; env", network=network).output
    assert "PATH=" in seen
    assert home.secret("postgres") not in seen
    assert home.secret("valkey") not in seen


def test_without_its_password_neither_server_lets_anyone_in(db):
    sockets = settings.HOME.sockets
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(host=str(sockets), user="missioncontrol", dbname="postgres", password="wrong")
    with pytest.raises(redis.AuthenticationError), redis.from_url(f"unix://{sockets}/valkey.sock") as client:
        client.ping()
