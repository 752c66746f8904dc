"""Snapshots of a worktree while its agent still works there, so that losing the host loses little."""

import logging
import shlex
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError

from agents.runs.leases import LeaseLost
from agents.sandbox import Sandbox, SandboxUnavailable
from missioncontrol.database import release_connection
from missions.git import GitError
from missions.git.command import TIME_LIMIT
from missions.git.store import COMMITTER, OBJECT_ID
from missions.models import Attempt
from missions.pipeline.sharing import drop_bundle
from missions.pipeline.task_refs import TASK_REFS
from missions.pipeline.workspace import Workspace

# Takes the paths to leave out. Like a final snapshot, it skips folders that are tagged as caches.
WRITE_TREE = """
set -e
export GIT_INDEX_FILE="$HOME/index"
cp -p "$GIT_DIR/index" "$GIT_INDEX_FILE"
list() { git -c core.excludesFile="$EXCLUDES" -c core.quotePath=false ls-files --others --exclude-standard "$@"; }
list -- '*/CACHEDIR.TAG' | sed 's|^|/|; s|CACHEDIR.TAG$||' > "$HOME/caches"
list -z --modified --exclude-from="$HOME/caches" -- . "$@" > "$HOME/paths"
git update-index --add --remove --replace -z --stdin < "$HOME/paths"
git write-tree
"""

logger = logging.getLogger(__name__)


def ref_of(attempt: Attempt, workspace: Workspace) -> str:
    # Named for the holder too, so that a worker that has lost its lease cannot replace its successor's snapshot.
    return f"{TASK_REFS}/{attempt.task_id}/{attempt.number}-{workspace.hold.id.hex[:8]}"


@contextmanager
def saving_periodically(attempt: Attempt, workspace: Workspace) -> Iterator[None]:
    """Only where another host could go on with the work."""
    if not (settings.SEVERAL_HOSTS and workspace.clone.source.remote):
        yield
        return
    ended = threading.Event()
    saver = threading.Thread(target=_keep_saving, args=(attempt, workspace, ended), daemon=True)
    saver.start()
    try:
        yield
    finally:
        ended.set()
        release_connection()
        saver.join()


def _keep_saving(attempt: Attempt, workspace: Workspace, ended: threading.Event) -> None:
    while not ended.wait(settings.SNAPSHOT_SECONDS):
        try:
            _save(attempt, workspace, _write_tree(workspace, ended))
        except LeaseLost:
            return
        except (GitError, SandboxUnavailable, OSError, DatabaseError) as error:
            if not ended.is_set():
                logger.warning("Left out a snapshot of %s: %s", attempt, error)
        finally:
            release_connection()


def _write_tree(workspace: Workspace, ended: threading.Event) -> str:
    """In a sandbox, as a live agent could swap a folder for a link to the host's files just as git opens one of its."""
    slot, git_dir = workspace.slot, workspace.clone.git_dir
    left_out = shlex.join(f":(exclude,literal){path}" for path in workspace.project.copy_files)
    with tempfile.TemporaryDirectory(dir=settings.HOME.folder("scratch")) as home:
        sandbox = Sandbox(
            slot.worktree,
            Path(home),
            readable=[git_dir, slot.excludes],
            writable=[git_dir / "objects"],
            env={"GIT_DIR": str(slot.git_dir), "GIT_WORK_TREE": ".", "EXCLUDES": str(slot.excludes)},
            read_only=True,
            enabled=workspace.project.sandbox,
            lock_fd=slot.lock_fd,
        )
        result = sandbox.run(f"set -- {left_out}{WRITE_TREE}", timeout=TIME_LIMIT, stop=ended)
    tree = result.output.strip().rpartition("\n")[2]
    if not (result.ok and OBJECT_ID.fullmatch(tree)):
        raise GitError(result.output.strip() or f"Git ended with status {result.exit_code}.")
    return tree


def _save(attempt: Attempt, workspace: Workspace, tree: str) -> None:
    clone, earlier = workspace.clone, attempt.commit
    if earlier and tree == clone.tree_of(earlier):
        return
    commit = clone.commit(tree, attempt.base_commit, f"Snapshot during {attempt}", COMMITTER)
    clone.keep(ref_of(attempt, workspace), commit)
    with workspace.hold.fenced():
        Attempt.objects.filter(pk=attempt.pk).update(commit=commit)
        drop_bundle(workspace.project, earlier)
    attempt.commit = commit
