"""A growing set of host paths that commands may read."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

MAX_LINKS = 40  # The kernel's own limit for one path.


class View:
    """Real `paths`, none inside another, and the symlinks by which they were named."""

    def __init__(self) -> None:
        self.paths: set[Path] = set()
        self._links: dict[Path, str] = {}

    def covers(self, path: Path) -> bool:
        return path in self.paths or not self.paths.isdisjoint(path.parents)

    def add(self, path: Path) -> None:
        if not os.access(path, os.R_OK):
            return
        real = self._follow(path, MAX_LINKS)
        if not self.covers(real) and not _is_too_broad(real):
            self.paths = {known for known in self.paths if not known.is_relative_to(real)} | {real}

    def hide(self, secret: Path) -> None:
        """Remove a path, by replacing a folder that holds it with its other entries: Landlock can only allow."""
        if not os.access(secret, os.F_OK):
            return
        secret = secret.resolve()
        self.paths = {kept for path in self.paths for kept in self._carve(path, secret)}

    def outside_links(self) -> dict[str, str]:
        """The symlinks that a mount namespace must recreate, since no visible folder holds them."""
        return {str(link): target for link, target in sorted(self._links.items()) if not self.covers(link)}

    def _follow(self, path: Path, hops: int) -> Path:
        real = Path("/")
        for part in path.parts[1:]:
            real = real.parent if part == ".." else real / part
            if hops and real.is_symlink():
                self._links[real] = str(real.readlink())
                real = self._follow(real.parent / real.readlink(), hops - 1)
        return real

    def _carve(self, path: Path, secret: Path) -> Iterator[Path]:
        if path.is_relative_to(secret):
            return
        if path.is_symlink():
            self._links[path] = str(path.readlink())
        elif secret.is_relative_to(path):
            for entry in list_folder(path):
                yield from self._carve(entry, secret)
        else:
            yield path


def list_folder(folder: Path) -> Iterable[Path]:
    return folder.iterdir() if os.access(folder, os.R_OK | os.X_OK) and folder.is_dir() else ()


def _is_too_broad(path: Path) -> bool:
    shared = (Path.home() / ".local/share", Path.home() / ".config", Path("/tmp"), Path("/var/tmp"), Path("/run"))
    return any(folder.resolve().is_relative_to(path) for folder in shared)
