"""Making a backup, also of a running instance, and rotating old ones."""

import fcntl
import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import psycopg

from missioncontrol.backups.archive import DUMP, OWN_SECRETS, SECRET_KEY, BackupFailed, seal
from missioncontrol.backups.database import dump_database, find_vault
from missioncontrol.home import Home

Occasion = Literal["daily", "upgrade", "manual"]


def create_backup(home: Home, occasion: Occasion, file: Path | None = None) -> Path:
    """The file appears whole or not at all, readable by its owner alone. The database must be running."""
    try:
        with _taking_turns(home):
            file = file or home.backups / f"{occasion}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.zip"
            if file.exists():
                raise BackupFailed(f"{file} exists already. Name a new file.")
            with _draft(file.parent / ".backup.draft") as draft, _draft(home.backups / ".database.draft") as dump:
                # The database goes first: git stores a commit before a row names it, and keeps it for a week after.
                dump_database(home, dump)
                _write(draft, home, dump, find_vault(home))
                draft.rename(file)
    except (OSError, UnicodeError, psycopg.Error) as error:
        raise BackupFailed(f"The backup could not be written: {error}") from error
    return file


def list_backups(home: Home, occasion: Occasion) -> list[Path]:
    """Newest first."""
    return sorted(home.backups.glob(f"{occasion}-*.zip"), reverse=True)


def rotate_backups(home: Home, occasion: Occasion, keep: int) -> None:
    for file in list_backups(home, occasion)[keep:]:
        file.unlink(missing_ok=True)


@contextmanager
def _taking_turns(home: Home) -> Iterator[None]:
    with (home.state / "backup.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """Its name is fixed, so that the next backup clears away what a killed one left."""
    path.unlink(missing_ok=True)
    path.touch(0o600, exist_ok=False)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def _write(draft: Path, home: Home, dump: Path, vault: Path) -> None:
    with draft.open("wb") as stream:
        with ZipFile(stream, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.write(dump, DUMP, ZIP_STORED)
            archive.writestr(SECRET_KEY, home.secret_key())
            for name in OWN_SECRETS:
                archive.writestr(f"secrets/{name}", home.secret(name))
            for path in vault.rglob("*"):
                _add(archive, path, Path("vault", path.relative_to(vault)), ZIP_DEFLATED)
            for clone in home.projects.glob("*/clone.git"):
                for path in _list_clone(clone):
                    _add(archive, path, Path("projects", path.relative_to(home.projects)), ZIP_STORED)
            seal(archive)
        stream.flush()
        os.fsync(stream.fileno())


def _list_clone(clone: Path) -> Iterator[Path]:
    """Refs come before the objects that they name. Worktrees are left out, since slots are made anew."""
    yield from (clone / name for name in ("HEAD", "config", "shallow", "refs", "worktrees", "objects"))
    for pattern in ("info/*", "refs/**/*", "objects/??/*"):
        # Unlike Path.glob, this skips a folder that vanishes while it is listed.
        yield from (clone / name for name in glob.iglob(pattern, root_dir=clone, recursive=True))  # noqa: PTH207
    # A repack writes its pack before it deletes anything, so whatever vanished meanwhile is in a pack not yet seen.
    seen: set[Path] = set()
    while packs := set(clone.glob("objects/pack/pack-*")) - seen:
        yield from packs
        seen |= packs


def _add(archive: ZipFile, path: Path, name: Path, compression: int) -> None:
    if not path.is_symlink() and (path.is_file() or path.is_dir()):
        with suppress(FileNotFoundError):
            archive.write(path, name, compression)
