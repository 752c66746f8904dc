"""The private bare repository: its commits, refs and merges. It knows nothing of where they came from."""

import functools
import re
import time
import uuid
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, cast

from missions.git.command import TRANSFER_TIME_LIMIT, Git, as_text, join_paths
from missions.git.disk import remove, write_durably
from missions.git.errors import GitError
from missions.git.files import CommitFiles

COMMITTER = "Mission Control"
EMAIL = "missioncontrol@localhost"
OBJECT_ID = re.compile(r"[0-9a-f]{40}")
REF = re.compile(r"refs(/\w[\w-]*)+", re.ASCII)
DAY = 24 * 60 * 60

CONFIG = """\
[core]
    repositoryformatversion = 0
    bare = true
    logAllRefUpdates = false
    safecrlf = false
[gc]
    auto = 0
    packRefs = false
    pruneExpire = 1.week.ago
    worktreePruneExpire = never
    writeCommitGraph = false
"""
# These outrank any .gitattributes, so an agent cannot hide a change from review or have it rewritten.
ATTRIBUTES = "* !diff !merge !filter !ident !working-tree-encoding !conflict-marker-size\n"
CACHES = """\
__pycache__/
*.py[co]
*.egg-info/
.venv/
.tox/
.nox/
.pytest_cache/
.mypy_cache/
.ruff_cache/
.hypothesis/
.coverage
node_modules/
.eslintcache
.nyc_output/
.DS_Store
"""

Status = Literal["A", "M", "D", "T"]


@dataclass(frozen=True)
class Change:
    path: str
    status: Status


@dataclass(frozen=True)
class Replayed:
    tree: str
    conflicts: list[str]


class Entry(NamedTuple):
    """A changed path as git names it, with the mode and the object that it has afterwards."""

    path: bytes
    status: Status
    mode: str
    blob: str


def parse_entries(fields: list[bytes]) -> list[Entry]:
    """Read the `--raw -z` output of git's diff commands."""
    entries = []
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, blob, status = header.decode().split()
        entries.append(Entry(path, cast(Status, status), mode, blob))
    return entries


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    @functools.cached_property
    def git_dir(self) -> Path:
        git_dir = self.folder / "clone.git"
        if not git_dir.exists():
            files = {"config": CONFIG, "HEAD": "ref: refs/heads/main\n"}
            files |= {"info/attributes": ATTRIBUTES, "info/exclude": CACHES}
            self.create_folder(git_dir, files, ["objects/pack", "objects/info", "refs/heads", "worktrees"])
        return git_dir

    @property
    def git(self) -> Git:
        return Git(self.git_dir, {"GIT_DIR": str(self.git_dir)})

    def scratch_path(self) -> Path:
        """An unused path on the clone's file system. What a kill leaves there is collected later."""
        scratch = self.folder / "scratch"
        scratch.mkdir(parents=True, exist_ok=True)
        return scratch / uuid.uuid4().hex

    def create_folder(self, path: Path, files: dict[str, str], folders: Iterable[str] = ()) -> None:
        """Make a folder appear whole or not at all. Of several who try at once, the first wins."""
        draft = self.scratch_path()
        for name, text in files.items():
            write_durably(draft / name, text)
        for name in folders:
            (draft / name).mkdir(parents=True)
        path.parent.mkdir(exist_ok=True)
        try:
            draft.rename(path)
        except OSError:
            remove(draft)
            if not path.exists():
                raise

    def require(self, *commits: str) -> None:
        """Called before commits are read, for a store that can obtain those which it lacks."""

    def files(self, commit: str) -> CommitFiles:
        self.require(commit)
        return CommitFiles(self.git, commit)

    def tree_of(self, commit: str) -> str:
        return self._header(commit)[0]

    def is_ancestor(self, ancestor: str, commit: str) -> bool:
        self.require(ancestor, commit)
        return self.git.run("merge-base", "--is-ancestor", ancestor, commit, ok=(0, 1)).status == 0

    def has_commit(self, commit: str) -> bool:
        return self.git.run("cat-file", "-e", f"{commit}^{{commit}}", ok=None).status == 0

    def commit(self, tree: str, parent: str, message: str, author: str, *, joins: str = "") -> str:
        """`author` is a name, or `Name <email>`. `joins` is a second parent."""
        self.require(joins)
        name, _, email = author.replace("\0", "").partition("<")
        git = self.git.with_env(
            GIT_AUTHOR_NAME=name if name.strip(" \t\n.,:;>\"'\\") else COMMITTER,  # Git refuses bare punctuation.
            GIT_AUTHOR_EMAIL=email.removesuffix(">") or EMAIL,
            GIT_COMMITTER_NAME=COMMITTER,
            GIT_COMMITTER_EMAIL=EMAIL,
        )
        text = message.replace("\0", "").rstrip() + "\n"
        parents = ("-p", parent, "-p", joins) if joins else ("-p", parent)
        return git.run("commit-tree", tree, *parents, stdin=text.encode(errors="replace")).line

    def keep(self, ref: str, commit: str) -> None:
        """Point a ref at a commit. Refs are never packed, so this needs no lock that a kill could leave behind."""
        if not OBJECT_ID.fullmatch(commit):
            raise GitError(f"{commit!r} is not a commit id.")
        write_durably(self._ref_path(ref), f"{commit}\n")

    def drop_refs(self, prefix: str) -> None:
        """Drop the ref of that name, or all below it: `refs/tasks/1` leaves `refs/tasks/12` alone."""
        remove(self._ref_path(prefix.removesuffix("/")))

    def collect_garbage(self) -> None:
        for leftover in self.scratch_path().parent.iterdir():
            if leftover.lstat().st_ctime < time.time() - DAY:
                remove(leftover)
        self.git.run("gc", "--quiet", seconds=TRANSFER_TIME_LIMIT)

    def replay(self, base: str, work: str, onto: str) -> Replayed:
        """Apply the change from `base` to `work` on `onto`. With conflicts, the tree holds conflict markers."""
        self.require(base)
        if onto == base:
            return Replayed(self.tree_of(work), [])
        sides = [self._as_child_of(base, side) for side in (onto, work)]
        output = self.git.run("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides, ok=(0, 1))
        tree, *paths = map(as_text, output.fields)
        if output.status and not paths:  # A folder renamed in two ways conflicts without naming a file.
            paths = [change.path for change in self.changes(base, work)]
        return Replayed(tree, paths)

    def entries(self, base: str, work: str) -> list[Entry]:
        self.require(base, work)
        return parse_entries(self.git.run("diff-tree", "-r", "-z", "--no-renames", base, work).fields)

    def changes(self, base: str, work: str) -> list[Change]:
        return [Change(as_text(entry.path), entry.status) for entry in self.entries(base, work)]

    def diff(self, base: str, work: str, limit: int) -> str:
        """The patch, cut visibly after `limit` bytes."""
        self.require(base, work)
        output = self.git.run("diff-tree", "-r", "--patch", "--find-renames", base, work, limit=limit)
        if not output.truncated:
            return as_text(output.data)
        whole_lines = output.data[: output.data.rfind(b"\n") + 1]
        return f"{as_text(whole_lines)}[… the diff is cut here: it is longer than {limit:,} bytes …]\n"

    def conflict_markers(self, work: str, paths: Collection[str]) -> list[str]:
        """Those of `paths` that still hold conflict markers."""
        if not paths:
            return []
        self.require(work)
        output = self.git.run("grep", "-lzE", "^(<{7}|>{7})( |$)", work, "--", *paths, ok=(0, 1))
        return [as_text(name).removeprefix(f"{work}:") for name in output.fields]

    def keep_paths(self, base: str, work: str, paths: Collection[str]) -> str:
        """A commit on `base` with only the changes that `work` made to `paths`."""
        wanted = set(paths)
        kept = [entry for entry in self.entries(base, work) if as_text(entry.path) in wanted]
        index = self.scratch_path()
        git = self.git.with_env(GIT_INDEX_FILE=str(index))
        try:
            git.run("read-tree", base)
            lines = join_paths(f"{entry.mode} {entry.blob}\t".encode() + entry.path for entry in kept)
            git.run("update-index", "-z", "--index-info", stdin=lines)
            return self.commit(git.run("write-tree").line, base, "Keep part of the work", COMMITTER)
        finally:
            index.unlink(missing_ok=True)

    def _as_child_of(self, base: str, commit: str) -> str:
        """The same tree directly on `base`, which leaves git no other merge base to choose."""
        tree, *parents = self._header(commit)
        return commit if parents == [base] else self.commit(tree, base, "Replay", COMMITTER)

    def _header(self, commit: str) -> tuple[str, ...]:
        self.require(commit)
        read = _read_header if OBJECT_ID.fullmatch(commit) else _read_header.__wrapped__
        return read(self.git_dir, commit)

    def _ref_path(self, ref: str) -> Path:
        if not REF.fullmatch(ref):
            raise GitError(f"{ref!r} is not a ref name like refs/tasks/7/run-2.")
        return self.git_dir / ref


@functools.lru_cache(maxsize=512)
def _read_header(git_dir: Path, commit: str) -> tuple[str, ...]:
    """A commit's tree, then its parents. They never change, so git is asked once."""
    git = Git(git_dir, {"GIT_DIR": str(git_dir)})
    return tuple(git.run("rev-parse", f"{commit}^{{tree}}", f"{commit}^@").line.split())
