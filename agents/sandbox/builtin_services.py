"""PostgreSQL and Redis as throwaway services, from the programs that Mission Control has downloaded."""

import fcntl
from dataclasses import replace
from pathlib import Path

from agents.sandbox.backends import SandboxUnavailable
from agents.sandbox.sandbox import Sandbox
from agents.services import Service
from missioncontrol.home import Home
from missioncontrol.programs import install_programs

TEMPLATE_SECONDS = 300
# Landlock closes /dev/shm, and nothing here is worth a write to the disk.
SETTINGS = (
    "-c dynamic_shared_memory_type=mmap -c io_method=sync -c fsync=off -c full_page_writes=off"
    " -c synchronous_commit=off -c jit=off -c shared_buffers=32MB -c timezone=UTC"
)
MAKE_TEMPLATE = f"""
initdb data --username=postgres --auth-local=trust --auth-host=scram-sha-256 --no-sync --wal-segsize=1 \
    --encoding=UTF8 --locale=C --locale-provider=builtin --builtin-locale=C.UTF-8 {SETTINGS} &&
echo "CREATE DATABASE app STRATEGY file_copy" | postgres --single -D data -c exit_on_error=on postgres &&
initdb --sync-only data
"""
# Passwords travel by standard input, since any user of the machine can read a command line.
START_POSTGRESQL = """
cp -R "$TEMPLATE" data &&
echo "ALTER ROLE postgres PASSWORD '$PASSWORD'" | postgres --single -D data -c exit_on_error=on postgres >/dev/null &&
exec postgres -D data -h 127.0.0.1 -p "$PORT" -k ''
"""
# A killed server would leave its System V segment on the host. Once removed, it lasts only as long as the server.
POSTGRESQL_IS_READY = """
pg_isready -h 127.0.0.1 -p "$PORT" -U postgres && set -- $(sed -n 7p data/postmaster.pid) && { ipcrm -m "$2" || :; }
"""
START_REDIS = """echo "requirepass $PASSWORD" | valkey-server - --bind 127.0.0.1 --port "$PORT" --save ''"""
POSTGRESQL = Service(
    name="postgresql",
    command=START_POSTGRESQL,
    ready=POSTGRESQL_IS_READY,
    variables={
        "DATABASE_URL": "postgresql://postgres:$PASSWORD@127.0.0.1:$PORT/app",
        "PGHOST": "127.0.0.1",
        "PGPORT": "$PORT",
        "PGUSER": "postgres",
        "PGPASSWORD": "$PASSWORD",
        "PGDATABASE": "app",
    },
)
REDIS = Service(
    name="redis",
    command=START_REDIS,
    ready='REDISCLI_AUTH="$PASSWORD" valkey-cli -p "$PORT" ping | grep -x PONG',
    variables={"REDIS_URL": "redis://default:$PASSWORD@127.0.0.1:$PORT/0"},
)


def complete_built_in(declared: Service, sandbox: Sandbox) -> tuple[Service, Sandbox]:
    """The service's commands, and a sandbox for them that holds nothing of the project."""
    programs = install_programs()
    env = {"PATH": f"{programs}/bin:/usr/bin:/bin", "LC_ALL": "C"}
    sandbox = replace(sandbox, worktree=sandbox.home, read_only=False, readable=[programs], env=env)
    known = POSTGRESQL if declared.name == POSTGRESQL.name else REDIS
    if known is POSTGRESQL:
        sandbox = replace(sandbox, avoid_root=True)
        template = _find_template(sandbox, programs)
        sandbox = replace(sandbox, readable=[programs, template], env=env | {"TEMPLATE": str(template)})
    changes = {"command": known.command, "ready": known.ready, "variables": known.variables | declared.variables}
    return declared.model_copy(update=changes), sandbox


def _find_template(sandbox: Sandbox, programs: Path) -> Path:
    """An empty cluster, since copying one is far quicker than initdb. No sandbox can write it once it is made."""
    # Its owner depends on how the backend avoids root.
    template = Home.current().folder("cache") / f"postgresql-{programs.name}-{sandbox.backend}"
    with template.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not template.exists():
            made = sandbox.run(MAKE_TEMPLATE, timeout=TEMPLATE_SECONDS)
            if not made.ok:
                raise SandboxUnavailable(
                    f"The service postgresql could not create a database:\n\n{made.output.strip()}"
                )
            (sandbox.home / "data").rename(template)
    return template
