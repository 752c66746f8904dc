"""Branches beside the one that a clone follows, and telling where their work has got to. Nothing here forces."""

from contextlib import suppress
from pathlib import Path

from missions.git.clone import PUSH, Clone
from missions.git.command import TRANSFER_TIME_LIMIT, Git
from missions.git.errors import GitError, Rejected
from missions.git.source import FETCH, Source, explain_failure, fetch, find_tip, git_in, transport
from missions.git.store import COMMITTER, Replayed, Store

LONGEST_REBASE = 100  # GitHub's own limit.


def is_branch_name(name: str) -> bool:
    well_formed = name.isprintable() and not name.startswith(("-", "refs/")) and name not in ("HEAD", "@")
    return well_formed and Git(Path("/")).run("check-ref-format", f"refs/heads/{name}", ok=None).status == 0


def fetch_commit(clone: Clone, commit: str) -> None:
    if not clone.has_commit(commit):
        fetch(clone, clone.source, commit)


def can_obtain(store: Store, commit: str) -> bool:
    """Whether the store has the commit, after fetching it from another host if need be."""
    with suppress(Rejected):
        store.require(commit)
    return store.has_commit(commit)


def fetch_branch(clone: Clone, branch: str) -> str:
    """The commit that the branch is at, which the clone then has. Empty if there is no such branch."""
    if commit := find_tip(clone, _source_of(clone, branch)):
        fetch_commit(clone, commit)
    return commit


def push_branch(clone: Clone, branch: str, commit: str) -> None:
    """Create the branch, or fast-forward it."""
    source = _source_of(clone, branch)
    if source.remote:
        git, command, place = transport(clone), PUSH, source.location
    else:  # Fetched from the other side, since a push would run the repository's hooks.
        git, command, place = git_in(Path(source.location)), FETCH, str(clone.git_dir)
    output = git.run(*command, "--", place, f"{commit}:{source.ref}", ok=None, seconds=TRANSFER_TIME_LIMIT)
    if output.status:
        raise explain_failure(source, output)


def _source_of(clone: Clone, branch: str) -> Source:
    return Source(clone.source.location, branch, clone.source.remote)


def fork_point(store: Store, one: str, other: str) -> str:
    if found := store.git.run("merge-base", one, other, ok=(0, 1)).line:
        return found
    raise GitError(f"{one[:12]} and {other[:12]} have no history in common.")


def merge_into(store: Store, target: str, commit: str) -> Replayed:
    return store.replay(fork_point(store, commit, target), commit, target)


def count_commits(store: Store, since: str, until: str) -> int:
    return int(store.git.run("rev-list", "--count", "--no-merges", f"{since}..{until}").line)


def add_others_changes(store: Store, work: str, *, shared: str, head: str, tip: str) -> Replayed:
    """`work`, with whatever people changed on a branch that held `shared` and is now at `head`.

    What they merely took over from the target, which is at `tip`, by a merge or a rebase, is no change of theirs.
    """
    base = fork_point(store, head, tip)
    before = store.replay(fork_point(store, shared, tip), shared, base).tree
    return store.replay(store.commit(before, base, "Replay", COMMITTER), head, work)


def find_arrival(store: Store, head: str, since: str, tip: str) -> str:
    """The first commit of the target after `since` that has all the work of `head`, however it was merged."""
    for commit in store.git.run("rev-list", "--first-parent", "--reverse", f"{since}..{tip}").line.split():
        if _gives_tree(store, commit, head, store.tree_of(commit)):
            return commit
    return ""


def find_start(store: Store, merged: str, head: str, commits: int) -> str:
    """The target as it was before `head` arrived with `merged`: by a merge, a squash, or a rebase of `commits`."""
    limit = f"--max-count={min(max(commits, 1), LONGEST_REBASE)}"
    earlier = store.git.run("rev-list", "--first-parent", limit, f"{merged}^").line.split()
    # Oldest first, as the work also fits on any part of itself.
    fitting = (commit for commit in reversed(earlier) if _gives_tree(store, commit, head, store.tree_of(merged)))
    return next(fitting, earlier[0])


def _gives_tree(store: Store, target: str, commit: str, tree: str) -> bool:
    merged = merge_into(store, target, commit)
    return not merged.conflicts and merged.tree == tree
