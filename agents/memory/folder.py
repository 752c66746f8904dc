"""The vault's files. Nothing here overwrites or destroys a version that the caller has not seen."""

import errno
import hashlib
import os
import secrets
import time
from dataclasses import dataclass, field
from pathlib import Path

from missioncontrol import limits
from missioncontrol.errors import Declined

MARKER = ".missioncontrol"
NOTE_BYTES = 5 * limits.DESCRIPTION
COARSEST_CLOCK_NS = 2 * 10**9


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass
class Listing:
    """Each note's path with its stamp, and each path that could not be looked at with the cause."""

    stamps: dict[str, str] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        return digest_of(repr(self).encode())

    def lacks(self, path: str) -> bool:
        """Whether the file is known to be gone, and not just out of sight."""
        return path not in self.stamps and not any(f"{path}/".startswith(f"{other}/") for other in self.problems)


@dataclass(frozen=True)
class Folder:
    root: Path

    def token(self) -> str:
        """What marks this folder as a vault. An empty mount point, or a new folder in its place, has none."""
        try:
            return digest_of((self.root / MARKER).read_bytes())[:32]
        except (FileNotFoundError, NotADirectoryError):
            return ""

    def mark(self) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        self.write(MARKER, secrets.token_hex(16).encode(), over="")

    def scan(self) -> Listing:
        listing = Listing()
        self._scan("", listing, time.time_ns() - COARSEST_CLOCK_NS)
        return listing

    def _scan(self, prefix: str, listing: Listing, recently: int) -> None:
        with os.scandir(self.root / prefix) as entries:
            for entry in entries:
                path, is_note = prefix + entry.name, entry.name.lower().endswith(".md")
                try:
                    if entry.name.startswith(".") or not (is_note or entry.is_dir()):
                        continue
                    if not path.isascii() and (shown := os.fsencode(path).decode(errors="replace")) != path:
                        listing.problems[shown] = "Its name is not UTF-8. Rename it."
                    elif entry.is_dir(follow_symlinks=False):
                        self._scan(f"{path}/", listing, recently)
                    elif entry.is_file(follow_symlinks=False):
                        stat = entry.stat(follow_symlinks=False)
                        # A second edit within one tick of the clock shows in no time, so a new file is read again.
                        fresh = stat.st_ctime_ns > recently
                        listing.stamps[path] = (
                            f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}:{fresh}"
                        )
                    else:
                        listing.problems[path] = "Only ordinary files and folders are read, and links are not followed."
                except OSError as error:
                    listing.problems[path] = f"It cannot be read: {error.strerror}."

    def read(self, path: str) -> tuple[str, str]:
        """A note's text and its file's digest."""
        try:
            with (self.root / path).open("rb") as stream:
                content = stream.read(NOTE_BYTES + 1)
            if len(content) > NOTE_BYTES:
                raise Declined(f"It is larger than {NOTE_BYTES:,} bytes. Split it.")
            text = content.decode("utf-8-sig")
        except OSError as error:
            raise Declined(f"It cannot be read: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise Declined("It is not UTF-8 text. Save it as UTF-8.") from None
        if "\0" in text:
            raise Declined("It holds null characters. Save it as UTF-8 text.")
        return text.replace("\r\n", "\n").replace("\r", "\n"), digest_of(content)

    def write(self, path: str, content: bytes, *, over: str) -> bool:
        """Write a file if it still has the digest `over`, or without one if there is no such file."""
        file = self.root / path
        for parent in reversed(Path(path).parents[:-1]):  # Never the root: that would hide a missing disk.
            (self.root / parent).mkdir(exist_ok=True)
        draft = _beside(file, "draft")
        draft.unlink(missing_ok=True)
        try:
            with draft.open("xb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            if over and not self._set_aside(path, over):
                return False
            written = _move_unless_taken(draft, file)
        finally:
            draft.unlink(missing_ok=True)
        _flush_folder(file.parent)
        if over and digest_of(_beside(file, "aside").read_bytes()) != over:
            # An editor that had the file open has saved into the old version meanwhile.
            if written:
                self._trash(file, file.name)
            self.put_back(path)
            return False
        _beside(file, "aside").unlink(missing_ok=True)
        return written

    def remove(self, path: str, digest: str) -> bool:
        """Move a file to `.trash`, as Obsidian does, if it still has this digest."""
        if removed := self._set_aside(path, digest):
            self._trash(_beside(self.root / path, "aside"), Path(path).name)
        return removed

    def put_back(self, path: str) -> None:
        """Undo a write or a removal that stopped halfway."""
        file = self.root / path
        if (aside := _beside(file, "aside")).exists() and not _move_unless_taken(aside, file):
            self._trash(aside, file.name)

    def _set_aside(self, path: str, digest: str) -> bool:
        """Comparing a file in its place would miss an edit that comes between the comparison and the write."""
        file = self.root / path
        try:
            if digest_of(file.read_bytes()) != digest:
                return False
            aside = file.replace(_beside(file, "aside"))
        except FileNotFoundError:
            return False
        if digest_of(aside.read_bytes()) == digest:
            return True
        self.put_back(path)
        return False

    def _trash(self, file: Path, name: str) -> None:
        (trash := self.root / ".trash").mkdir(exist_ok=True)
        if not _move_unless_taken(file, trash / name):
            file.replace(trash / f"{name[:50]} {secrets.token_hex(4)}.md")


def _beside(file: Path, purpose: str) -> Path:
    return file.with_name(f".{digest_of(file.name.encode())[:16]}.{purpose}")


def _move_unless_taken(source: Path, target: Path) -> bool:
    try:
        target.hardlink_to(source)
    except FileExistsError:
        return False
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EOPNOTSUPP, errno.ENOTSUP, errno.ENOSYS):
            raise
        if os.path.lexists(target):  # FAT and some network shares have no hard links.
            return False
        source.rename(target)
    source.unlink(missing_ok=True)
    return True


def _flush_folder(folder: Path) -> None:
    """Or a power cut could lose the file, which would pass for the operator deleting it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
