"""Access to a project's files. A worktree is untrusted, and this code touches it from outside the sandbox."""

import os
import secrets
import stat
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from agents.tools.ripgrep import run_ripgrep
from missioncontrol.errors import Declined

FILE_BYTES = 10 * 1024 * 1024


class FileError(Declined):
    """A file cannot be read or written as asked."""


class Files(Hashable, Protocol):
    """Paths are relative to the project's root. Every failure is a Declined."""

    def read(self, path: str) -> bytes: ...

    def paths(self) -> list[str]: ...

    def search(self, pattern: str) -> list[str]:
        """The lines that match a regular expression, each as "path:line:text"."""


class WorktreeFiles:
    """Listing and searching skip what the patterns in the file `excludes` match, if there is such a file."""

    def __init__(self, root: Path, excludes: Path | None = None) -> None:
        self.root = root.resolve()
        self._excludes = excludes

    def read(self, path: str) -> bytes:
        with self._enter(path, create=False) as (folder, name):
            _require_regular(path, os.lstat(name, dir_fd=folder))
            with os.fdopen(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as stream:
                _require_regular(path, status := os.fstat(stream.fileno()))
                if status.st_size > FILE_BYTES:
                    raise FileError(f"{path} is larger than {FILE_BYTES >> 20} MB. Use a shell command on it.")
                return stream.read(status.st_size)

    def write(self, path: str, content: bytes) -> None:
        """Replace the file whole, so that a crash cannot leave half of it, nor a hard link carry the change away."""
        with self._enter(path, create=True) as (folder, name):
            mode = None
            with suppress(FileNotFoundError):
                _require_regular(path, status := os.lstat(name, dir_fd=folder))
                mode = status.st_mode & 0o777
            draft = f".draft-{secrets.token_hex(8)}"
            try:
                fd = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
                with os.fdopen(fd, "wb") as stream:
                    stream.write(content)
                    if mode is not None:
                        os.fchmod(fd, mode)
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)

    def paths(self) -> list[str]:
        return self._run_ripgrep("--files")

    def search(self, pattern: str) -> list[str]:
        options = ("--line-number", "--with-filename", "--crlf", "--max-columns=500", "--max-columns-preview")
        return self._run_ripgrep(*options, f"--regexp={pattern}")

    def _run_ripgrep(self, *arguments: str) -> list[str]:
        present = [self._excludes] if self._excludes and self._excludes.exists() else []
        return run_ripgrep(self.root, *arguments, ignore_files=present)

    @contextmanager
    def _enter(self, path: str, *, create: bool) -> Iterator[tuple[int, str]]:
        """The file's open folder, and its name there.

        The resolved path is walked without following symlinks, so one that appears meanwhile leads nowhere.
        """
        flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
        try:
            *parents, name = self._resolve(path)
            with ExitStack() as stack:
                stack.callback(os.close, folder := os.open(self.root, flags))
                for parent in parents:
                    if create:
                        with suppress(FileExistsError):
                            os.mkdir(parent, dir_fd=folder)
                    stack.callback(os.close, folder := os.open(parent, flags, dir_fd=folder))
                yield folder, name
        except FileNotFoundError:
            raise FileError(f"{path} does not exist. Use glob to find files.") from None
        except OSError as error:
            raise FileError(f"{path}: {error.strerror}.") from None

    def _resolve(self, path: str) -> tuple[str, ...]:
        if "\0" in path:
            raise FileError("A path cannot contain a NUL character.")
        real = Path(os.path.realpath(self.root / path))
        if not real.is_relative_to(self.root):
            raise FileError(f"{path} is outside the worktree. Give a path relative to the repository's root.")
        parts = real.relative_to(self.root).parts
        if any(part.casefold() == ".git" for part in parts):
            raise FileError(f"{path} belongs to git, and is closed to file tools.")
        return parts or (".",)


def _require_regular(path: str, status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise FileError(f"{path} is a folder. Use glob to list it.")
    if not stat.S_ISREG(status.st_mode):
        raise FileError(f"{path} is not a regular file.")
