"""Building approved tasks on the branch's tip, checking them together, and finding the culprit when that fails."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from agents.llm import Interrupted
from agents.models import Project
from agents.runs.capacity import Pause
from agents.runs.leases import Hold, hold_lease
from missioncontrol import limits
from missioncontrol.wording import dollars, word
from missions.git import Clone, MustWait
from missions.models import Check, Merge, Task
from missions.pipeline.branch_health import check_cleanly, failure_of_branch, recent_checks, wait_for_repair
from missions.pipeline.landing import Candidate, decide_landing, explain_wait, finish_landing, lock_unchanged
from missions.pipeline.workspace import clone_of, describe_failure, describe_fault
from missions.protection import protected_changes
from missions.remotes.offering import build_offer, decide_offer, resume_offer
from missions.tasks.approval import approvals_of, find_missing_review, is_approved_by_operator, seek_approval
from missions.tasks.states import Status, block, send_back, turn_away

LARGEST_BATCH = 32
DUE = Q(not_before=None) | Q(not_before__lte=Now())


def lease_name(project_id: int) -> str:
    return f"merge:{project_id}"


def merge_approved_tasks(project_id: int) -> None:
    due = Task.objects.filter(DUE, project=project_id, status=Status.MERGING, awaiting="")
    # Asked again once the lease is free, as the job for a task that arrived at the last moment found it taken.
    while due.exists():
        with hold_lease(lease_name(project_id)) as hold:
            if not MergeQueue(hold, due).drain():
                return


class MergeQueue:
    def __init__(self, hold: Hold, due: QuerySet[Task]) -> None:
        self._hold = hold
        due = due.select_related("project", "author", "budget").prefetch_related("reviews")
        self._due = due.order_by("updated_at", "pk")
        self._suspects = 0  # How many tasks at the head of the queue are known to fail together.

    def drain(self) -> bool:
        """Land everything that is due. False if the rest must wait."""
        with suppress(Interrupted):
            while not self._hold.stop.is_set() and not Pause.current().stopped:
                size = (self._suspects + 1) // 2 or LARGEST_BATCH
                if not (tasks := list(self._due[:size])):
                    return True
                if not self._advance(tasks[0].project, tasks):
                    break
        return False

    def _advance(self, project: Project, tasks: list[Task]) -> bool:
        clone = clone_of(project)
        try:
            merge = Merge.objects.filter(project=project, status=Merge.Status.PENDING).first()
            if not merge and project.landing != Project.Landing.MERGE:
                tasks = tasks[:1]
                self._offer(project, clone, tasks[0])
            elif merge := merge or self._prepare(project, clone, tasks):
                return finish_landing(merge, clone, self._hold)
        except MustWait as wait:
            explain_wait(self._hold, project.pk, str(wait), remote=clone.source.remote)
            return False
        except Exception as error:
            fault = describe_fault(error)
            if Merge.objects.filter(project=project, status=Merge.Status.PENDING).exists():
                explain_wait(self._hold, project.pk, fault, remote=True)
                return False
            for task in tasks:
                with self._unchanged(task) as locked:
                    if locked:
                        block(locked, f"It could not be merged. {fault}")
        return True

    def _prepare(self, project: Project, clone: Clone, tasks: list[Task]) -> Merge | None:
        tip = clone.tip()
        if not (batch := self._build(clone, tip, tasks)):
            return None
        failure = self._check(project, clone, batch)
        if failure is None:
            self._suspects = max(0, self._suspects - len(batch))
            clone.keep("refs/landing", batch[-1].commit)
            return decide_landing(self._hold, batch)
        self._suspects = len(batch) if len(batch) > 1 else 0
        if len(batch) == 1:
            self._blame(batch[0].task, failure, tip)
        return None

    def _offer(self, project: Project, clone: Clone, task: Task) -> None:
        """People merge these in any order, so each is checked alone."""
        if resume_offer(self._hold, task) or not (built := self._build(clone, clone.tip(), [task])):
            return
        if offer := build_offer(self._hold, clone, built[0], _message(task)):
            if failure := self._check(project, clone, [offer]):
                self._blame(task, failure, offer.parent)
            else:
                decide_offer(self._hold, offer)

    def _blame(self, task: Task, failure: Check, tip: str) -> None:
        # Work that passed on this very tip in its author's slot claims to repair it, and so answers for the failure.
        broken = task.base_commit != tip and failure_of_branch(task.project, self._hold, tip)
        with self._unchanged(task) as locked:
            if locked and broken:
                wait_for_repair(locked)
            elif locked:
                locked.checked_commit = ""
                feedback = f"Your work was tried in a clean checkout of the branch. {describe_failure(failure)}"
                send_back(locked, f"The {failure} failed on top of the branch.", feedback)

    def _build(self, clone: Clone, tip: str, tasks: list[Task]) -> list[Candidate]:
        """One commit for each task, each on top of the last. One that clashes with an earlier one waits its turn."""
        batch: list[Candidate] = []
        for task in tasks:
            parent = batch[-1].commit if batch else tip
            replayed = clone.replay(task.base_commit, task.approved_commit, parent)
            if not replayed.conflicts and (task.joins or replayed.tree != clone.tree_of(parent)):
                author = task.author.name if task.author else task.created_by
                commit = clone.commit(replayed.tree, parent, _message(task), author, joins=task.joins)
                batch.append(Candidate(task, parent, commit))
            elif not batch:
                with self._unchanged(task) as locked:
                    if locked:
                        turn_away(locked, replayed.conflicts)
        return batch if batch and self._confirm_approvals(clone, batch) else []

    def _confirm_approvals(self, clone: Clone, batch: list[Candidate]) -> bool:
        """The project's rules and the branch may have changed since. False if a task has gone back to review."""
        project, confirmed = batch[0].task.project, True
        # One look at the whole batch nearly always shows that none of it is protected.
        protected = protected_changes(project, clone, batch[0].parent, batch[-1].commit)
        for candidate in batch:
            task = candidate.task
            task.protected_changes = protected and protected_changes(project, clone, candidate.parent, candidate.commit)
            if find_missing_review(task, overruled=is_approved_by_operator(task)):
                confirmed = False
                with self._unchanged(task) as locked:
                    if locked:
                        locked.protected_changes, locked.approved_commit = task.protected_changes, ""
                        seek_approval(locked)
        return confirmed

    def _check(self, project: Project, clone: Clone, batch: list[Candidate]) -> Check | None:
        if not project.check_command.strip():
            return None
        commit, tasks = batch[-1].commit, [candidate.task for candidate in batch]
        failure = check_cleanly(project, self._hold, Check.Stage.MERGE, commit, tasks)
        if failure and len(batch) == 1 and len(recent_checks(project, clone, commit)) < 2:
            return check_cleanly(project, self._hold, Check.Stage.MERGE, commit, tasks)  # One failure may be chance.
        return failure

    @contextmanager
    def _unchanged(self, task: Task) -> Iterator[Task | None]:
        with self._hold.fenced():
            yield next(iter(lock_unchanged([task])), None)


def _message(task: Task) -> str:
    return word(
        "missions/commit_message.txt",
        task=task,
        summary=limits.cut(task.summary.strip(), 4000),
        reviewers=[review.reviewer for review in approvals_of(task)],
        cost=dollars(task.cost_usd),
    )
