"""Moving the branch. A lease cannot fence git, so the move is decided in PostgreSQL first and then carried out."""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from agents.runs.leases import Hold
from missions.git import BranchMoved, Clone, GitError, Rejected
from missions.models import Merge, Task
from missions.pipeline.task_refs import drop_task_refs
from missions.tasks.states import Status, block, close, locking, tell
from notifications.kinds import Kind

REMOTE_RETRY = timedelta(seconds=30)
# The project's settings that say which checks and reviews a landing needs.
RULES = ("check_command", "setup_command", "services", "protected_paths", "review")


@dataclass(frozen=True)
class Candidate:
    task: Task
    parent: str
    commit: str


def lock_unchanged(tasks: list[Task]) -> list[Task]:
    """Those of the tasks that still wait to land with the approval and the rules that applied when they were read."""
    approved = {task.pk: task.approved_commit for task in tasks}
    waiting = locking(Task.objects.filter(pk__in=approved, status=Status.MERGING, merge=None)).order_by("pk")
    waiting = waiting.filter(**{f"project__{name}": getattr(tasks[0].project, name) for name in RULES})
    return [task for task in waiting if task.work_commit == task.approved_commit == approved[task.pk]]


def decide_landing(hold: Hold, batch: list[Candidate]) -> Merge | None:
    """From this commit on the batch cannot be cancelled. None if one of its tasks has been, or has changed."""
    with hold.fenced():
        tasks = lock_unchanged([candidate.task for candidate in batch])
        if len(tasks) < len(batch):
            return None
        merge = Merge.objects.create(
            project_id=tasks[0].project_id,
            old_tip=batch[0].parent,
            new_tip=batch[-1].commit,
            commits={str(candidate.task.pk): [candidate.parent, candidate.commit] for candidate in batch},
        )
        Task.objects.filter(pk__in=[task.pk for task in tasks]).update(merge=merge)
    return merge


def finish_landing(merge: Merge, clone: Clone, hold: Hold) -> bool:
    """Carry out a decided merge, whether or not someone has begun to. False if it must wait."""
    try:
        clone.publish(merge.old_tip, merge.new_tip)
    except (BranchMoved, Rejected) as error:
        _abandon(merge, hold, error)
        return True
    except (GitError, OSError) as error:
        explain_wait(hold, merge.project_id, str(error), remote=clone.source.remote)
        return False
    with hold.fenced():
        merge.status = Merge.Status.LANDED
        merge.save(update_fields=["status"])
        tasks = list(locking(merge.tasks.all()).order_by("pk"))
        for task in tasks:
            task.base_commit, task.merged_commit = merge.commits[str(task.pk)]
            task.work_commit = task.merged_commit
            close(task, Status.DONE)
            tell(Kind.TASK_COMPLETED, task, f"landed as {task.merged_commit[:10]}.", commit=task.merged_commit)
    for task in tasks:
        drop_task_refs(clone, task.pk)
    return True


def _abandon(merge: Merge, hold: Hold, error: GitError) -> None:
    with hold.fenced():
        merge.status = Merge.Status.ABANDONED
        merge.save(update_fields=["status"])
        for task in locking(merge.tasks.all()).order_by("pk"):
            task.merge, task.why_waiting = None, ""
            if isinstance(error, Rejected):
                block(task, str(error))
            else:
                task.save(update_fields=["merge", "why_waiting"])


def explain_wait(hold: Hold, project_id: int, why: str, *, remote: bool) -> None:
    with hold.fenced():
        waiting = Task.objects.filter(project=project_id, status=Status.MERGING, awaiting="")
        tasks = list(locking(waiting if remote else waiting.exclude(why_waiting=why)).order_by("pk"))
        if tasks:
            tell(Kind.MERGE_WAITING, tasks[0], f"cannot land yet. {why}", once=f"merge wait:{tasks[0].approved_commit}")
            not_before = timezone.now() + REMOTE_RETRY if remote else None
            Task.objects.filter(pk__in=[task.pk for task in tasks]).update(why_waiting=why, not_before=not_before)
