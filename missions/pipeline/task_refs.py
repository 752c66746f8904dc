"""The refs that keep a task's commits from garbage collection, and share them with other hosts, until it lands."""

from missions.git import Clone

TASK_REFS = "refs/tasks"


def keep_for_task(clone: Clone, task_id: int, commit: str) -> None:
    clone.keep(f"{TASK_REFS}/{task_id}/{commit}", commit)


def drop_task_refs(clone: Clone, task_id: int) -> None:
    clone.drop_refs(f"{TASK_REFS}/{task_id}")


def list_kept_tasks(clone: Clone) -> list[int]:
    return [int(path.name) for path in clone.git_dir.glob(f"{TASK_REFS}/*") if path.name.isdigit()]
