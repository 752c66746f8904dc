"""Pooled worktrees. A slot belongs to whoever holds its lock, and the kernel frees that when the last holder dies."""

import itertools
import os
import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, get_args

from missions.git.disk import make_folder, remove, try_lock
from missions.git.errors import GitError, Unsuitable
from missions.git.setup_state import SetupState
from missions.git.source import Source
from missions.git.store import COMMITTER, OBJECT_ID, Store
from missions.git.worktree import Worktree

Pool = Literal["work", "merge"]
NAME = re.compile(r"(work|merge)-[1-9]\d*")

# The slots that this process has, by clone and name. With a hundred of them, trying each lock in turn adds up.
_held: set[tuple[Path, str]] = set()


@dataclass(frozen=True)
class Snapshot:
    commit: str
    tree: str
    empty: bool


class Slot:
    """A worktree and a private home. Processes that inherit `lock_fd` keep the slot locked after it is closed."""

    def __init__(self, store: Store, source: Source, name: str, lock_fd: int) -> None:
        self.name = name
        self.lock_fd = lock_fd
        self._store = store
        self._source = source
        self._folder = store.folder / "slots" / name
        self.worktree = self._folder / "worktree"
        self.home = self._folder / "home"
        self.services = self._folder / "services"
        self._worktree = Worktree(store, name, self.worktree, lock_fd)
        self.git_dir, self.excludes = self._worktree.admin, self._worktree.excludes
        self._setup = SetupState(self._worktree, strict=name.startswith("merge"))
        make_folder(self.home)
        _held.add((store.folder, name))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self.lock_fd >= 0:
            _held.discard((self._store.folder, self.name))
            os.close(self.lock_fd)
            self.lock_fd = -1

    def check_out(self, base: str, tree: str = "") -> None:
        """Put HEAD at `base` and the files at `tree` (by default base's), so that `git diff` shows the work so far."""
        if not OBJECT_ID.fullmatch(base):
            raise GitError(f"{base!r} is not a commit id.")
        self._store.require(base)
        self._worktree.check_out(base, tree, self._setup.remove_strays)

    def snapshot(self, base: str, ref: str, *, exclude: Collection[str] = ()) -> Snapshot:
        """Save the worktree as one commit on `base`, without ignored files, set-up's files and those in `exclude`."""
        tree = self._worktree.write_tree(base, exclude)
        commit = self._store.commit(tree, base, "Snapshot", COMMITTER)
        self._store.keep(ref, commit)
        return Snapshot(commit, tree, empty=tree == self._store.tree_of(base))

    def copy_in(self, paths: Collection[str]) -> None:
        """Copy files or folders, such as an ignored `.env`, from the operator's checkout."""
        for path in map(Path, paths):
            origin = self._find_original(path)
            for parent in reversed(path.parents):
                make_folder(self.worktree / parent)
            remove(self.worktree / path)
            if origin.is_dir():
                shutil.copytree(origin, self.worktree / path, symlinks=True)
            else:
                shutil.copy(origin, self.worktree / path)

    def needs_setup(self, command: str) -> bool:
        """Whether the command or a manifest changed since `mark_set_up`, or something that set-up made is gone."""
        return self._setup.is_needed(command)

    def mark_set_up(self, command: str) -> None:
        """Record success. What appeared since `needs_setup` or `forget_setup` is set-up's, and is never committed."""
        self._setup.mark(command)

    def forget_setup(self) -> None:
        self._setup.forget()

    def destroy(self) -> None:
        # Renamed first, so that a kill cannot leave half a slot for git or the next task to find.
        for folder in (self._folder, self._worktree.admin):
            if folder.exists():
                remove(folder.rename(self._store.scratch_path()))

    def _find_original(self, path: Path) -> Path:
        if self._source.remote:
            raise Unsuitable(f"{path} cannot be copied from a URL. Register a local checkout, or stop listing it.")
        if path.is_absolute() or not path.parts or {"..", ".git"}.intersection(path.parts):
            raise Unsuitable(f"{path} cannot be copied. Name a file inside the repository, like .env.")
        origin = Path(self._source.location, path)
        if not (origin.is_file() or origin.is_dir()):
            raise Unsuitable(f"{origin} is listed to be copied but does not exist. Create it, or stop listing it.")
        return origin


def take(store: Store, source: Source, name: str) -> Slot | None:
    if not NAME.fullmatch(name):
        raise GitError(f"{name!r} is not the name of a slot.")
    folder = store.folder / "slots"
    folder.mkdir(parents=True, exist_ok=True)
    lock_fd = try_lock(folder / f"{name}.lock")  # Never deleted, or two holders could lock two different files.
    if lock_fd is None:
        return None
    try:
        return Slot(store, source, name, lock_fd)
    except BaseException:
        os.close(lock_fd)
        raise


def take_free(store: Store, source: Source, pool: Pool, prefer: str, unavailable: Collection[str]) -> Slot:
    warm = sorted(_list_names(store, pool), key=lambda name: name != prefer)
    names = itertools.chain(warm, (f"{pool}-{number}" for number in itertools.count(1)))
    free = (name for name in names if name not in unavailable and (store.folder, name) not in _held)
    return next(slot for name in free if (slot := take(store, source, name)))


def trim(store: Store, source: Source, keep: int, unavailable: Collection[str]) -> None:
    for pool in get_args(Pool):
        for name in _list_names(store, pool)[keep:]:
            if name not in unavailable and (slot := take(store, source, name)):
                with slot:
                    slot.destroy()


def _list_names(store: Store, pool: Pool) -> list[str]:
    names = (path.name for path in (store.folder / "slots").glob(f"{pool}-*"))
    return sorted(filter(NAME.fullmatch, names), key=lambda name: (len(name), name))
