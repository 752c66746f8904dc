"""A task's work as a git bundle, which can be cloned without touching the operator's repository."""

import tempfile
from typing import IO

from missioncontrol.errors import Refused
from missions.git import GitError
from missions.git.bundles import write_bundle
from missions.models import Task
from missions.pipeline.workspace import clone_of


def bundle_work(task: Task) -> IO[bytes]:
    """A temporary file, to be closed by the caller, with the work and its history as the branch `task-ID`."""
    if not (commit := task.merged_commit or task.work_commit):
        raise Refused(f"Task {task.pk} has no work to check out yet.")
    bundle = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        clone = clone_of(task.project)
        clone.require(commit)
        write_bundle(clone, bundle, commit, [f"refs/heads/task-{task.pk}", "HEAD"])
    except GitError as error:
        bundle.close()
        raise Refused(f"The work of task {task.pk} cannot be read. {error}", gate="git") from None
    bundle.seek(0)
    return bundle
