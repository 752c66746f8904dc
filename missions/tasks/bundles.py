"""A task's work as a git bundle, which can be cloned without touching the operator's repository."""

import tempfile
from typing import IO

from missioncontrol.errors import Refused
from missions.git import GitError
from missions.git.command import TRANSFER_TIME_LIMIT
from missions.models import Task
from missions.pipeline.workspace import clone_of


def bundle_work(task: Task) -> IO[bytes]:
    """A temporary file, to be closed by the caller, with the work and its history as the branch `task-ID`."""
    if not (commit := task.merged_commit or task.work_commit):
        raise Refused(f"Task {task.pk} has no work to check out yet.")
    bundle = tempfile.TemporaryFile()  # noqa: SIM115
    # `git bundle` would need a branch of that name in the clone. A bundle is just this header and a pack.
    bundle.write(f"# v2 git bundle\n{commit} refs/heads/task-{task.pk}\n{commit} HEAD\n\n".encode())
    try:
        pack = ("pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset")
        clone_of(task.project).git.run(*pack, stdin=f"{commit}\n".encode(), into=bundle, seconds=TRANSFER_TIME_LIMIT)
    except GitError as error:
        bundle.close()
        raise Refused(f"The work of task {task.pk} cannot be read. {error}", gate="git") from None
    bundle.seek(0)
    return bundle
