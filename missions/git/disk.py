"""File operations that survive a kill, and whatever an agent left in a folder. None follows a symlink."""

import fcntl
import os
import shutil
import stat
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def write_durably(path: Path, text: str) -> None:
    """Replace a file in one step that a power cut cannot undo."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.lock")  # Git overlooks this ending among its refs.
    with draft.open("wb") as file:
        file.write(os.fsencode(text))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def read_or_empty(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).removesuffix("\n")
    except FileNotFoundError:
        return ""


def mode_of(path: Path) -> int:
    """The path's own type and permissions, or 0 when nothing is there."""
    try:
        return path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return 0


def remove(path: Path) -> None:
    if not stat.S_ISDIR(mode_of(path)):
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        restore_access(path)
        subprocess.run(["rm", "-rf", path], check=True, capture_output=True)


def make_folder(path: Path) -> None:
    """Have a real, usable folder at `path`, in place of anything else."""
    mode = mode_of(path)
    if not stat.S_ISDIR(mode):
        path.unlink(missing_ok=True)
        path.mkdir(parents=True)
    elif mode & stat.S_IRWXU != stat.S_IRWXU:
        path.chmod(mode | stat.S_IRWXU)


def restore_access(folder: Path) -> None:
    subprocess.run(["chmod", "-R", "u+rwX", folder], check=False, capture_output=True)


def walk(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Everything readable below a folder, parents first. The caller may remove an entry that it is given."""
    pending = [str(folder)]
    while pending:
        try:
            entries = list(os.scandir(pending.pop()))
        except OSError:
            continue
        for entry in entries:
            yield entry
            if entry.is_dir(follow_symlinks=False):
                pending.append(entry.path)


def is_special(entry: os.DirEntry[str]) -> bool:
    return not (entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False) or entry.is_symlink())


def remove_special_files(folder: Path) -> None:
    """Remove FIFOs and sockets, which git cannot store, and wake a git that is stuck opening one."""
    for entry in filter(is_special, walk(folder)):
        writer = None
        with suppress(OSError):
            writer = os.open(entry.path, os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW)
        with suppress(OSError):
            Path(entry.path).unlink()
        if writer is not None:
            os.close(writer)


def try_lock(path: Path) -> int | None:
    """A descriptor that holds the lock until every copy of it is closed, or None if someone else has it."""
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


@contextmanager
def wait_for_lock(path: Path, seconds: float) -> Iterator[int | None]:
    """Yields None when the time is up, so that a frozen holder cannot stall everyone."""
    deadline = time.monotonic() + seconds
    while (descriptor := try_lock(path)) is None and time.monotonic() < deadline:
        time.sleep(0.01)
    try:
        yield descriptor
    finally:
        if descriptor is not None:
            os.close(descriptor)
