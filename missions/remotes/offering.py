"""The merge queue's last step for work that people merge: the commit for the task's own branch."""

from dataclasses import replace

from agents.models import Project
from agents.runs.leases import Hold
from missions.git import Clone, Replayed
from missions.git.branches import add_others_changes, fetch_branch, merge_into
from missions.git.store import COMMITTER
from missions.github.markup import neutralise
from missions.models import Handover, Task
from missions.pipeline.landing import Candidate, lock_unchanged
from missions.pipeline.task_refs import keep_for_task
from missions.tasks.states import Awaiting, Status, look_at_handover, move, send_back_conflict

OPEN = Handover.objects.filter(status=Handover.Status.OPEN)


def await_merge(task: Task, handover: Handover) -> None:
    why = f"It waits for the {handover} to be merged."
    if handover.outgoing:
        why = f"It is being pushed to the {handover}."
    move(task, Status.MERGING, awaiting=Awaiting.HANDOVER, why=why)


def resume_offer(hold: Hold, task: Task) -> bool:
    """Whether this very work has been offered before, as after a retry. If so, it only goes back to waiting."""
    if (handover := OPEN.filter(task=task, outgoing_work=task.approved_commit).first()) is None:
        return False
    with hold.fenced():
        for locked in lock_unchanged([task]):
            await_merge(locked, handover)
            look_at_handover(locked)
    return True


def build_offer(hold: Hold, clone: Clone, candidate: Candidate, message: str) -> Candidate | None:
    """A commit that adds to the task's branch and keeps what people pushed there. None if the two conflict."""
    task, tip, tree = candidate.task, candidate.parent, clone.tree_of(candidate.commit)
    handover, parent = OPEN.filter(task=task).first(), tip
    if handover and (head := fetch_branch(clone, handover.branch)):
        shared = handover.shared_work or handover.head
        clone.require(shared)
        both = add_others_changes(clone, candidate.commit, shared=shared, head=head, tip=tip)
        if both.conflicts:
            _return_conflict(hold, clone, candidate, head, both)
            return None
        tree, parent = both.tree, _catch_up(clone, head, tip, both.tree)
    author = task.author.name if task.author else task.created_by
    commit = parent if tree == clone.tree_of(parent) else clone.commit(tree, parent, neutralise(message), author)
    keep_for_task(clone, task.pk, commit)
    return replace(candidate, commit=commit)


def _catch_up(clone: Clone, head: str, tip: str, resolved: str) -> str:
    """The merge of the target is a commit apart from the new work, since merging by rebase drops merge commits."""
    if clone.is_ancestor(tip, head):
        return head
    merged = merge_into(clone, tip, head)
    tree = resolved if merged.conflicts else merged.tree
    return clone.commit(tree, head, f"Merge {clone.source.branch}", COMMITTER, joins=tip)


def _return_conflict(hold: Hold, clone: Clone, candidate: Candidate, head: str, both: Replayed) -> None:
    marked = clone.commit(both.tree, candidate.parent, "Snapshot", COMMITTER)
    for commit in (marked, head):
        keep_for_task(clone, candidate.task.pk, commit)
    with hold.fenced():
        for task in lock_unchanged([candidate.task]):
            OPEN.filter(task=task).update(shared_work=head, head=head, outgoing="", outgoing_work="")
            task.base_commit, task.work_commit, task.conflicts = candidate.parent, marked, both.conflicts
            feedback = "Your work was approved, but someone pushed commits to its branch that conflict with it."
            send_back_conflict(task, "commits on its branch", both.conflicts, feedback)


def decide_offer(hold: Hold, offer: Candidate) -> None:
    """The branch's name and its commit are stored before either exists, so that any successor can finish the job."""
    with hold.fenced():
        for task in lock_unchanged([offer.task]):
            handover = OPEN.filter(task=task).first() or Handover(
                task=task,
                # The commit's id keeps it apart from the same task number in another installation.
                branch=f"missioncontrol/task-{task.pk}-{offer.commit[:8]}",
                as_pull_request=task.project.landing == Project.Landing.PULL_REQUEST,
                head=offer.commit,
            )
            handover.outgoing, handover.outgoing_work = offer.commit, task.approved_commit
            handover.searched_to = offer.parent
            handover.save()
            await_merge(task, handover)
            look_at_handover(task)
