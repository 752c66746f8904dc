"""Git on a folder that an agent has had its hands on. Nothing in the folder is believed, least of all its `.git`."""

import os
import re
import shutil
import stat
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import TypeVar

from missions.git.command import Git, Output, join_paths
from missions.git.disk import (
    is_special,
    make_folder,
    mode_of,
    read_or_empty,
    remove,
    remove_special_files,
    restore_access,
    write_durably,
)
from missions.git.errors import GitError, NothingToSave
from missions.git.store import Store, parse_entries

# Left in a tracked folder, these would steer git for the next task. Tracked ones come back with the check-out.
STEERING_FILES = {".git", ".gitignore", ".gitattributes"}
GITLINK = "160000"
CACHE_TAG = b"CACHEDIR.TAG"

T = TypeVar("T")


def as_ignore_pattern(path: str) -> str:
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path).replace("\n", "?")


class Worktree:
    """`admin` is git's record of this worktree inside the clone, which agents can read but not write."""

    def __init__(self, store: Store, name: str, path: Path, lock_fd: int) -> None:
        self.store = store
        self.path = path
        self.admin = store.git_dir / "worktrees" / name
        self.excludes = path.parent / "excludes"
        self._unfinished = path.parent / "checking-out"
        self.git = Git(
            path,
            {"GIT_DIR": str(self.admin), "GIT_WORK_TREE": str(path)},
            {"core.excludesFile": str(self.excludes)},
            lock_fd=lock_fd,
            when_slow=partial(remove_special_files, path),
        )

    def check_out(self, base: str, tree: str, remove_strays: Callable[[], None]) -> None:
        folders = self.store.git.run("ls-tree", "-r", "-d", "-z", "--name-only", tree or base).fields
        self._unfinished.touch()
        self._point_head_at(base)

        def attempt(repaired: bool) -> None:
            (self.admin / "index.lock").unlink(missing_ok=True)  # Ours is the slot's lock, so no git is using it.
            if repaired:
                (self.admin / "index").unlink(missing_ok=True)
            self._clear_folders(folders)
            _run(self.git, "read-tree", "--reset", "-u", tree or base)
            remove_strays()

        self._with_repair(attempt)
        (self.path / ".git").write_bytes(b"gitdir: %s\n" % bytes(self.admin))
        if tree and tree != self.store.tree_of(base):
            self.git.run("reset", "--quiet", "--intent-to-add", "--no-refresh", base, "--", ".")
        self._unfinished.unlink()

    def write_tree(self, base: str, exclude: Collection[str]) -> str:
        """Store the files as they are now. It works on a copy of the index, so the agent's `git diff` is unchanged."""
        if self._unfinished.exists() or read_or_empty(self.admin / "HEAD") != base or not mode_of(self.path):
            raise NothingToSave(f"{self.path} holds no finished check-out of {base[:12]}, so there is no work to save.")
        make_folder(self.path)
        index = self.store.scratch_path()
        git = self.git.with_env(GIT_INDEX_FILE=str(index))

        def attempt(repaired: bool) -> str:
            if not repaired or self._has_sound_index():
                shutil.copy2(self.admin / "index", index)  # Git needs its time to notice edits in the same second.
            else:
                git.run("read-tree", base)
            self._stage(git, [os.path.normpath(path) for path in exclude])
            return git.run("write-tree").line

        try:
            return self._with_repair(attempt)
        finally:
            index.unlink(missing_ok=True)

    def clean(self) -> None:
        _run(self.git, "clean", "-ffdq")

    def list_files(self, *options: str) -> list[str]:
        return [os.fsdecode(path).removesuffix("/") for path in _run(self.git, "ls-files", "-z", *options).fields]

    def _has_sound_index(self) -> bool:
        return (self.admin / "index").exists() and self.git.run("ls-files", "--unmerged", ok=None).status == 0

    def _with_repair(self, attempt: Callable[[bool], T]) -> T:
        """Repairing means visiting every file, so it is only done once git has stumbled."""
        try:
            return attempt(False)
        except (GitError, OSError):
            restore_access(self.path)
            remove_special_files(self.path)
        try:
            return attempt(True)
        except OSError as error:
            raise GitError(f"The worktree {self.path} cannot be used: {error}") from error

    def _point_head_at(self, base: str) -> None:
        # Written by hand because concurrent runs of `git worktree add` trip over each other's half-made records.
        files = {"HEAD": f"{base}\n", "commondir": "../..\n", "gitdir": f"{self.path}/.git\n"}
        if not self.admin.exists():
            self.store.create_folder(self.admin, files)
        elif read_or_empty(self.admin / "HEAD") != base:
            write_durably(self.admin / "HEAD", files["HEAD"])

    def _clear_folders(self, folders: list[bytes]) -> None:
        """Deal with what git overlooks in tracked folders: their modes, symlinks in their place, and hidden extras."""
        for name in (b"", *folders):
            folder = self.path / os.fsdecode(name)
            if not name or stat.S_ISDIR(mode_of(folder)):
                make_folder(folder)
                for entry in list(os.scandir(folder)):
                    if entry.name in STEERING_FILES or is_special(entry):
                        remove(Path(entry.path))
            else:
                folder.unlink(missing_ok=True)

    def _stage(self, git: Git, exclude: list[str]) -> None:
        hidden = tuple(os.fsencode(f"{path}/") for path in exclude)
        entries = parse_entries(_run(git, "diff-files", "-z", "--ignore-submodules").fields)
        entries = [entry for entry in entries if not (entry.path + b"/").startswith(hidden)]
        gone = {entry.path for entry in entries if entry.status == "D" or entry.mode == GITLINK}
        if gone:
            git.run("update-index", "--force-remove", "-z", "--stdin", stdin=join_paths(gone))
        paths = [entry.path for entry in entries if entry.path not in gone] + self._list_new_files(git, exclude)
        if paths:
            _run(git, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=join_paths(paths))

    def _list_new_files(self, git: Git, exclude: list[str]) -> list[bytes]:
        """A nested repository (`cargo new` makes one) loses its `.git`, so that its files count as ordinary work."""
        patterns = [f"--exclude={as_ignore_pattern(path)}" for path in exclude]
        while True:
            paths = _run(git, "ls-files", "-z", "--others", "--exclude-standard", *patterns).fields
            # The tag is how Cargo, among others, marks a folder as a cache.
            caches = tuple(path.removesuffix(CACHE_TAG) for path in paths if path.endswith(b"/" + CACHE_TAG))
            paths = [path for path in paths if not path.startswith(caches)]
            nested = [path for path in paths if path.endswith(b"/")]
            if not nested:
                return paths
            for path in nested:
                remove(self.path / os.fsdecode(path) / ".git")


def _run(git: Git, *args: str, stdin: bytes | None = None) -> Output:
    """Git only warns about a folder that it cannot enter, and carries on as if it were empty."""
    output = git.run(*args, stdin=stdin)
    if "Permission denied" in output.stderr:
        raise GitError(f"git {args[0]} failed: {output.reason}")
    return output
