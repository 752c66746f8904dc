"""Moving a branch in the operator's own repository, without costing them an edit or running anything of theirs."""

import json
import os
import stat
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from missions.git.command import TIME_LIMIT, Git, as_text, join_paths
from missions.git.disk import mode_of, read_or_empty, wait_for_lock, write_durably
from missions.git.errors import BranchMoved, MustWait
from missions.git.source import Source, explain_failure, git_in
from missions.git.store import Entry, Store

UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}
# These detach HEAD, so the branch does not look checked out although git will return to it.
HOLDS_BRANCH = {"rebase-merge/head-name": "rebase", "rebase-apply/head-name": "rebase", "BISECT_START": "bisect"}
FAST_FORWARD = ("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures")
LOCK_SECONDS = 10


def land_locally(store: Store, source: Source, old: str, new: str) -> None:
    with wait_for_lock(store.folder / "landing.lock", LOCK_SECONDS) as lock_fd:
        if lock_fd is None:
            raise MustWait(f"An earlier landing on {source.branch} is still running.")
        Landing(store, source, lock_fd).move_branch(old, new)


class Landing:
    """One attempt to move the branch. A journal exists while git writes, so a successor knows what a kill left."""

    def __init__(self, store: Store, source: Source, lock_fd: int) -> None:
        self.store = store
        self.source = source
        self.lock_fd = lock_fd
        self.root = Path(source.location)
        self.journal = store.folder / ("landing-aside.json" if source.aside else "landing.json")

    def move_branch(self, old: str, new: str) -> None:
        self._recover()
        checkout = self._find_checkout(old)
        git = self._git_in(checkout or self.root)
        own, common = git.run("rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir").line.split("\n")
        self._send_objects(git, old, new)
        self._require_no_operation(Path(own) if checkout else None, Path(common))
        locks = [f"{common}/{self.source.ref}.lock", f"{own}/HEAD.lock"]
        command: tuple[str, ...] = ("update-ref", "-m", "Mission Control", self.source.ref, new, old)
        if checkout:
            git = self._without_filters(git)
            self._require_no_deletion(git, old, new)
            locks += [f"{own}/index.lock", f"{own}/ORIG_HEAD.lock"]
            command = (*FAST_FORWARD, new)
        write_durably(self.journal, json.dumps({"old": old, "new": new, "folder": str(git.folder), "locks": locks}))
        try:
            # `git merge` cannot be told what HEAD must be, so look again at the last moment.
            if self._find_checkout(old) != checkout:
                raise MustWait(f"{self.source.branch} was checked out or left just now.")
        except (MustWait, BranchMoved):
            self.journal.unlink()
            raise
        output = git.with_env(GIT_REFLOG_ACTION="Mission Control").run(*command, ok=None)
        if output.status >= 0:
            self.journal.unlink()
        if output.status:
            raise MustWait(f"{self.source.branch} cannot move in {git.folder} yet: {output.reason}")

    def _git_in(self, folder: Path) -> Git:
        return replace(git_in(folder), lock_fd=self.lock_fd)

    def _find_checkout(self, old: str) -> Path | None:
        """The folder that has the branch checked out, after confirming that the branch is at `old`."""
        listing = ("for-each-ref", "--format=%(refname) %(objectname) %(HEAD)%(worktreepath)%00", self.source.ref)
        output = self._git_in(self.root).run(*listing, ok=None)
        if output.status:
            raise explain_failure(self.source, output)
        expected = f"{self.source.ref} {old} "
        record = output.line.partition("\0")[0]
        if not record.startswith(expected):
            raise BranchMoved(f"{self.source.branch} is no longer at {old[:12]}.")
        is_head_here, folder = record[len(expected)] == "*", record[len(expected) + 1 :]
        if is_head_here and (self.root / ".git").is_file():
            return self.root  # With a separate git directory, git names that directory instead of the checkout.
        if folder and not Path(folder).is_dir():
            raise MustWait(f"{self.source.branch} is checked out in {folder}, which is gone. Run `git worktree prune`.")
        return Path(folder) if folder and Path(folder, ".git").exists() else None

    def _send_objects(self, git: Git, old: str, new: str) -> None:
        """Copy the new objects. A push would need a ref to push to, and would run the repository's hooks."""
        with tempfile.TemporaryFile(dir=self.store.folder) as pack:
            wanted = f"{new}\n^{old}\n".encode()
            self.store.git.run("pack-objects", "--quiet", "--revs", "--stdout", "--window=0", stdin=wanted, into=pack)
            git.run("unpack-objects", "-q", stdin=pack)

    def _require_no_operation(self, own: Path | None, common: Path) -> None:
        operations = [name for marker, name in UNDER_WAY.items() if own and (own / marker).exists()]
        for folder in (common, *common.glob("worktrees/*/")):
            for marker, name in HOLDS_BRANCH.items():
                if read_or_empty(folder / marker) in (self.source.ref, self.source.branch):
                    operations.append(name)
        if operations:
            raise MustWait(
                f"A {operations[0]} of {self.source.branch} is under way in {self.root}. Finish or abort it."
            )

    def _without_filters(self, git: Git) -> Git:
        """The commit's own .gitattributes could call any configured filter, and a filter can run the commit's code."""
        settings = {f"branch.{self.source.branch}.mergeOptions": ""}
        for key in git.run("config", "-z", "--name-only", "--get-regexp", r"^filter\.", ok=(0, 1)).fields:
            name = os.fsdecode(key).rpartition(".")[0]
            settings |= {f"{name}.{part}": "" for part in ("clean", "smudge", "process", "required")}
        return replace(git, settings=settings)

    def _require_no_deletion(self, git: Git, old: str, new: str) -> None:
        """An unstaged deletion is the one edit that git would overwrite without a word."""
        changed = {entry.path for entry in self.store.entries(old, new) if entry.status in "MT"}
        if all(mode_of(git.folder / os.fsdecode(path)) for path in changed):
            return
        deleted = git.run("diff-files", "-z", "--name-only", "--diff-filter=D", "--ignore-submodules").fields
        if clashes := sorted(changed.intersection(deleted)):
            raise MustWait(
                f"You deleted {as_text(clashes[0])} in {git.folder}, and this change edits it. "
                "Commit the deletion or restore the file."
            )

    def _recover(self) -> None:
        """Undo what a killed git left half done. It is surely dead, because it would still hold our lock."""
        if not self.journal.exists():
            return
        started = self.journal.stat().st_mtime_ns
        record = json.loads(self.journal.read_text())
        folder = Path(record["folder"])
        our_time = range(started, started + TIME_LIMIT * 10**9)
        locks = [lock for lock in map(Path, record["locks"]) if mode_of(lock) and lock.stat().st_mtime_ns in our_time]
        if locks and _is_git_running_in(folder):
            raise MustWait(f"{locks[0]} exists while git is running in {folder}.")
        for lock in locks:
            lock.unlink(missing_ok=True)
        with suppress(BranchMoved):
            if self._find_checkout(record["old"]) == folder:
                self._undo_files(self._without_filters(self._git_in(folder)), record["old"], record["new"], started)
        self.journal.unlink()

    def _undo_files(self, git: Git, old: str, new: str, started: int) -> None:
        # Git writes the index last, so a staged path is either finished or the operator's.
        staged = set(git.run("diff-index", "--cached", "-z", "--name-only", old).fields)
        entries = [entry for entry in self.store.entries(old, new) if entry.path not in staged]
        for entry in entries:
            path = git.folder / os.fsdecode(entry.path)
            if self._was_written_by_git(path, entry, started):
                path.unlink()
                with suppress(OSError):
                    os.removedirs(path.parent)
        missing = [e.path for e in entries if e.status != "A" and not mode_of(git.folder / os.fsdecode(e.path))]
        git.run("checkout-index", "--quiet", "--index", "-z", "--stdin", stdin=join_paths(missing), ok=(0, 1))

    def _was_written_by_git(self, path: Path, entry: Entry, started: int) -> bool:
        """Whether the file appeared after the journal and holds nothing but the new content, or the start of it."""
        mode = mode_of(path)
        if entry.status == "D" or not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)) or path.lstat().st_ctime_ns < started:
            return False
        found = os.fsencode(path.readlink()) if stat.S_ISLNK(mode) else path.read_bytes()
        wanted = self.store.git.run("cat-file", "blob", entry.blob).data
        return wanted.replace(b"\r\n", b"\n").startswith(found.replace(b"\r\n", b"\n"))


def _is_git_running_in(folder: Path) -> bool:
    """Whether a git other than one of our own could be the owner of a lock file."""
    processes = (process.info for process in psutil.process_iter(["name", "cwd", "ppid"]))
    gits = (info for info in processes if info["name"] == "git" and info["ppid"] != os.getpid())
    return any(Path(info["cwd"] or "/").is_relative_to(folder) for info in gits)
