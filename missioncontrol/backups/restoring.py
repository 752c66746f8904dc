"""Restoring a backup. It is unpacked and loaded in a spare home, and only then takes the place of what was there."""

import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

from missioncontrol.backups.archive import DUMP, SECRET_KEY, SECRETS, BackupFailed, unpack
from missioncontrol.backups.database import load_database
from missioncontrol.home import Home
from missioncontrol.launcher.postgres import creation_marker
from missioncontrol.launcher.servers import running_servers
from missioncontrol.launcher.supervisor import supervising

# The database leaves first and arrives last, so a restore that is cut short shows as a missing database.
DATA = ("database", "projects", "vault")
PARTS = (*DATA, *SECRETS)


def restore_backup(home: Home, file: Path, *, replace: bool) -> Path | None:
    """Returns the folder that keeps what was replaced, if there was anything. The instance must be stopped."""
    spare = Home(home.path / "restoring")
    with supervising(home):
        if not replace and (data := [name for name in DATA if _holds_anything(home.path / name)]):
            raise BackupFailed(f"{home.path} has data ({', '.join(data)}). Add --replace to set it aside and go on.")
        shutil.rmtree(spare.path, ignore_errors=True)
        try:
            unpack(file, home.folder(spare.path.name))
            _require_same_key(spare)
            home.secret("postgres")
            shutil.copy(home.folder("secrets") / "postgres", spare.folder("secrets"))
            with running_servers(spare):
                load_database(spare, spare.path / DUMP)
            return _swap(home, spare)
        finally:
            shutil.rmtree(spare.path, ignore_errors=True)


def _holds_anything(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()


def _require_same_key(spare: Home) -> None:
    if spare.secret_key() != (spare.path / SECRET_KEY).read_text():
        raise BackupFailed("MISSIONCONTROL_SECRET_KEY is not the key of this backup. Unset it to use the backup's own.")


def _swap(home: Home, spare: Home) -> Path | None:
    os.sync()
    kept = home.path / f"replaced-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    if (spare.path / "database").exists():
        creation_marker(home).touch()
    for name in PARTS:
        if os.path.lexists(home.path / name):
            (kept / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            (home.path / name).rename(kept / name)
    for name in reversed(PARTS):
        if (spare.path / name).exists():
            (spare.path / name).rename(home.path / name)
    return kept if kept.exists() else None
