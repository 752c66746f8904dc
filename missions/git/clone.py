"""A project's private clone: the store, tied to the branch it follows and the slots that hang off it."""

from collections.abc import Collection
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path

from missions.git import slots
from missions.git.command import TRANSFER_TIME_LIMIT
from missions.git.disk import read_or_empty, wait_for_lock
from missions.git.errors import BranchMoved, GitError, MustWait
from missions.git.landing import land_locally
from missions.git.slots import Pool, Slot
from missions.git.source import Source, explain_failure, fetch, is_remote, read_tip, transport
from missions.git.store import Store

KNOWN_TIP = "refs/source/tip"
FIRST_FETCH_PATIENCE = 20
PUSH = ("push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")


class Clone(Store):
    """Costs nothing to construct. Whatever it needs under `folder` is made on first use."""

    def __init__(self, folder: Path, source: str, branch: str) -> None:
        super().__init__(folder)
        self.source = Source(source, branch, is_remote(source))

    def beside(self, branch: str) -> "Clone":
        """The same clone, following a second branch of the source."""
        other = copy(self)
        other.source = replace(self.source, branch=branch, aside=True)
        return other

    def tip(self) -> str:
        """The commit that the source's branch is at now, which the clone then has."""
        tip, known = read_tip(self, self.source), self._known_tip()
        if not known:
            self._fetch_history(tip)
        elif tip != known:
            fetch(self, self.source, tip)
            self.keep(self._known_ref, tip)
        return tip

    def latest_tip(self) -> str:
        """The tip, or while the source is out of reach the last one seen, which is good enough to work on."""
        try:
            return self.tip()
        except MustWait:
            if known := self._known_tip():
                return known
            raise

    def contains(self, commit: str) -> bool:
        tip = self.tip()
        return commit == tip or (self.has_commit(commit) and self.is_ancestor(commit, tip))

    def publish(self, old: str, new: str) -> None:
        """Move the source's branch from exactly `old` to its descendant `new`. Safe to repeat."""
        if old not in self._header(new)[1:] and not self.is_ancestor(old, new):
            raise GitError(f"{new[:12]} does not descend from {old[:12]}, and a branch is never forced.")
        try:
            if self.source.remote:
                self._push(old, new)
            else:
                land_locally(self, self.source, old, new)
        except GitError:
            tip = self.tip()
            if self.is_ancestor(new, tip):
                return
            if tip != old:
                raise BranchMoved(f"{self.source.branch} moved from {old[:12]} to {tip[:12]}.") from None
            raise
        self.keep(self._known_ref, new)

    def collect_garbage(self) -> None:
        self._fetch_tags()
        super().collect_garbage()

    def take_slot(self, pool: Pool, *, prefer: str = "", unavailable: Collection[str] = ()) -> Slot:
        """A free slot of the pool, or a new one."""
        return slots.take_free(self, self.source, pool, prefer, unavailable)

    def slot(self, name: str) -> Slot | None:
        """That very slot, or None while someone holds its lock."""
        return slots.take(self, self.source, name)

    def trim_slots(self, keep: int, unavailable: Collection[str] = ()) -> None:
        """Remove the idle slots that come after the first `keep` of each pool."""
        slots.trim(self, self.source, keep, unavailable)

    @property
    def _known_ref(self) -> str:
        return "refs/source/aside" if self.source.aside else KNOWN_TIP

    def _known_tip(self) -> str:
        return read_or_empty(self.git_dir / self._known_ref)

    def _fetch_history(self, tip: str) -> None:
        # The lock only spares everyone from downloading the same history at once; fetching without it is safe.
        with wait_for_lock(self.folder / "fetch.lock", FIRST_FETCH_PATIENCE):
            if self._known_tip() != tip:
                fetch(self, self.source, tip)
                self.keep(self._known_ref, tip)
                self._fetch_tags()

    def _fetch_tags(self) -> None:
        """Some builds take their version from `git describe`. Nothing else needs tags, so a failure stops nothing."""
        with suppress(GitError):
            fetch(self, self.source, "+refs/tags/*:refs/tags/*")

    def _push(self, old: str, new: str) -> None:
        # `new` descends from `old`, so the lease forces nothing. It stops a push from undoing someone's rewind.
        target = (f"--force-with-lease={self.source.ref}:{old}", "--", self.source.location, f"{new}:{self.source.ref}")
        output = transport(self).run(*PUSH, *target, ok=None, seconds=TRANSFER_TIME_LIMIT)
        if output.status:
            raise explain_failure(self.source, output)
