"""The embedded PostgreSQL: creating its folder, and running it for root as for anyone else."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import psutil

from missioncontrol.home import DATABASE_USER, Home
from missioncontrol.launcher.child import Program
from missioncontrol.launcher.supervisor import LaunchFailed, Supervisor, kill_processes
from missioncontrol.programs import program

NOBODY = 65534
# PostgreSQL refuses to be root. Each of these runs it as nobody, yet lets it reach its files in root's private folders.
# Containers often forbid the first. Each comes with the real owner that the database's files need.
DISGUISES = [
    (f"unshare --user --map-user={NOBODY} --map-group={NOBODY}", 0),
    (
        f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups --securebits=+no_setuid_fixup"
        " --inh-caps=+dac_override --ambient-caps=+dac_override",
        NOBODY,
    ),
]
# The operator's locale may not be installed, and their PG* variables are meant for other servers.
ENVIRONMENT = {"LC_ALL": "C", "TZ": "UTC", "PATH": os.environ.get("PATH", os.defpath)}
SETTINGS = {
    "listen_addresses": "",
    "shared_buffers": "64MB",
    "jit": "off",
    "log_checkpoints": "off",
    # Helper processes that a database of this size has no use for.
    "io_method": "sync",
    "max_logical_replication_workers": "0",
}


def start_postgres(supervisor: Supervisor, *, durable: bool) -> None:
    home = supervisor.home
    folder, marker = home.path / "database", creation_marker(home)
    if not (folder / "PG_VERSION").exists():
        if marker.exists():
            raise LaunchFailed(_describe_loss(home, folder, marker))
        _create_database(supervisor, folder, durable=durable)
    marker.touch()
    settings = {**SETTINGS, "unix_socket_directories": home.sockets, **({} if durable else {"fsync": "off"})}
    options = [f"--{name}={value}" for name, value in settings.items()]
    supervisor.start(
        Program(
            "postgres",
            [*_disguise_root(folder), program("postgres"), "-D", folder, *options],
            ENVIRONMENT,
            stop_signal=signal.SIGINT,
            kill_signal=signal.SIGQUIT,
            seconds_to_stop=20,
            prepare=lambda: _clear_remains(home, folder),
        )
    )


def creation_marker(home: Home) -> Path:
    """Exists once the home has had a database, which tells a lost one from a first start."""
    return home.state / "database-created"


def _describe_loss(home: Home, folder: Path, marker: Path) -> str:
    backups = [file for file in home.backups.iterdir() if file.is_file() and not file.name.startswith(".")]
    newest = max(backups, key=lambda file: file.stat().st_mtime, default=None)
    remedy = f"run `missioncontrol restore` with the newest backup, {newest}" if newest else "find a backup of your own"
    return f"The database in {folder} has gone missing. Put it back, or {remedy}. To start empty, delete {marker}."


def _create_database(supervisor: Supervisor, folder: Path, *, durable: bool) -> None:
    """Built beside its place and then moved there, so that an interrupted first start leaves no half of a database."""
    home = supervisor.home
    draft = folder.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    home.secret("postgres")
    options = [
        *(f"--username={DATABASE_USER}", f"--pwfile={home.folder('secrets') / 'postgres'}", "--auth=scram-sha-256"),
        *("--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"),
        *([] if durable else ["--no-sync"]),
    ]
    supervisor.run(Program("initdb", [*_disguise_root(draft), program("initdb"), draft, *options], ENVIRONMENT))
    draft.rename(folder)


def _disguise_root(folder: Path) -> list[str]:
    """The words to put before a PostgreSQL command that works on this folder."""
    if os.geteuid() != 0:
        return []
    for prefix, owner in DISGUISES:
        if subprocess.run(["/bin/sh", "-c", f"{prefix} true"], capture_output=True).returncode == 0:
            if folder.stat().st_uid != owner:
                for path in [*folder.rglob("*"), folder]:
                    os.lchown(path, owner, owner)
            return prefix.split()
    raise LaunchFailed(
        "PostgreSQL refuses to run as root, and neither unshare nor setpriv works here."
        " Start Mission Control as a normal user, or set DATABASE_URL."
    )


def _clear_remains(home: Home, folder: Path) -> None:
    """A killed server leaves backends that hold its memory, and lock files whose process id may have been reused."""
    if (folder / "postmaster.pid").exists():
        kill_processes(
            process
            for process in psutil.process_iter(["name", "cwd"])
            if process.info == {"name": "postgres", "cwd": str(folder.resolve())}
        )
    for lock in [folder / "postmaster.pid", *home.sockets.glob(".s.PGSQL.*.lock")]:
        lock.unlink(missing_ok=True)
