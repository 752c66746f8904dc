"""Dumping and loading the database with PostgreSQL's own programs."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from missioncontrol.backups.archive import BackupFailed
from missioncontrol.home import Home
from missioncontrol.programs import program

SKIPPED_TASK_IDS = 1000


def dump_database(home: Home, file: Path) -> None:
    """The dump is of one moment, and stops no writer."""
    _run("pg_dump", home, "--format=custom", "--lock-wait-timeout=60s", f"--file={file}")


def find_vault(home: Home) -> Path:
    """The folder that the vault was last synced with. Read without its model, which may await a migration."""
    with suppress(psycopg.errors.UndefinedTable), psycopg.connect(home.database_url()) as database:
        if row := database.execute("SELECT root FROM agents_vault WHERE root <> ''").fetchone():
            return Path(row[0])
    return home.vault


def load_database(home: Home, file: Path) -> None:
    """Into an empty database, wholly or not at all."""
    with psycopg.connect(home.database_url()) as database:
        if database.execute("SELECT 1 FROM pg_tables WHERE schemaname = current_schema").fetchone():
            raise BackupFailed("The database in DATABASE_URL has tables, which are never replaced. Name an empty one.")
    _run("pg_restore", home, "--single-transaction", "--no-owner", "--no-privileges", str(file))
    # Tasks made after the backup have left their numbers in commits and branch names, which are not rewound.
    with suppress(psycopg.errors.UndefinedTable), psycopg.connect(home.database_url()) as database:
        skip = "SELECT setval(ids, nextval(ids) - 1 + %s) FROM pg_get_serial_sequence('missions_task', 'id') ids"
        database.execute(skip, [SKIPPED_TASK_IDS])


def _run(name: str, home: Home, *arguments: str) -> None:
    address = conninfo_to_dict(home.database_url())
    # Not on the command line, which every user of the machine can read.
    password = {"PGPASSWORD": str(address.pop("password"))} if "password" in address else {}
    command = [str(program(name)), "--no-password", f"--dbname={make_conninfo('', **address)}", *arguments]
    result = subprocess.run(command, env=os.environ | password, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise BackupFailed(" ".join(result.stderr.split()) or f"{name} ended with status {result.returncode}.")
