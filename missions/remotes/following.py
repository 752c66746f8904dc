"""Pushing a task's branch, opening its pull request, and polling both until people have decided.

Every step first looks at what is there, so a job that dies at any point is simply run again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db.models.functions import Now
from django.utils import timezone

from agents.runs.capacity import Pause
from agents.runs.leases import Hold, hold_lease
from missioncontrol.queue import enqueue
from missions.git import MustWait, branches
from missions.github.address import address_of
from missions.github.client import GitHub, RateLimited, connect
from missions.github.shapes import Pull
from missions.models import Handover, Task
from missions.pipeline.task_refs import drop_task_refs, keep_for_task
from missions.pipeline.workspace import clone_of, describe_fault
from missions.remotes import outcomes
from missions.remotes.description import describe_pull
from missions.remotes.objections import find_objections
from missions.remotes.offering import OPEN
from missions.tasks.states import Status, lock_task

SOONEST, LATEST = timedelta(seconds=15), timedelta(minutes=5)
DUE = OPEN.filter(look_at__lte=Now())


def wake_due_handovers() -> None:
    for project_id in DUE.values_list("task__project", flat=True).distinct():
        enqueue("missions.jobs.follow_handovers", project_id)


def follow_handovers(project_id: int) -> None:
    """One at a time in a project, as GitHub asks of its clients."""
    due = DUE.filter(task__project=project_id).select_related("task__project").order_by("look_at")
    with hold_lease(f"handovers:{project_id}", pausable=False) as hold:
        while not hold.stop.is_set() and (handover := due.first()):
            Follower(hold, handover).look()


class Follower:
    def __init__(self, hold: Hold, handover: Handover) -> None:
        self._hold = hold
        self._project = handover.task.project
        self._clone = clone_of(self._project)
        self._handover = handover  # As it was read. Changes are made to a fresh copy, under the task's lock.
        self._task = handover.task

    def look(self) -> None:
        handover, now = self._handover, timezone.now()
        limited = OPEN.filter(task__project=self._project, limited_until__gt=now + timedelta(seconds=1)).first()
        pause = min(max((now - handover.active_at) / 10, SOONEST), LATEST)
        try:
            if limited and limited.limited_until:
                raise RateLimited((limited.limited_until - now).total_seconds())
            if handover.as_pull_request:
                with connect(address_of(self._project)) as github:
                    self._follow_pull(github)
            else:
                self._follow_branch()
        except Exception as error:
            fault = describe_fault(error)
            with self._locked() as (task, row):
                outcomes.record_trouble(task, row, fault, lasting=not isinstance(error, MustWait))
                if isinstance(error, RateLimited):
                    pause, row.limited_until = error.pause, timezone.now() + error.pause
        with self._hold.fenced():  # Unless someone has asked for another look meanwhile.
            OPEN.filter(pk=handover.pk, look_at=handover.look_at).update(look_at=timezone.now() + pause)

    @contextmanager
    def _locked(self) -> Iterator[tuple[Task, Handover]]:
        with self._hold.fenced():
            task = lock_task(self._task.pk)
            row = Handover.objects.select_for_update().get(pk=self._handover.pk)
            yield task, row
            row.save()

    def _may_deliver(self) -> bool:
        """Only while the task still stands behind the commit, and the operator has not stopped everything."""
        task, handover = Task.objects.get(pk=self._task.pk), self._handover
        waiting = outcomes.is_waiting(task) or outcomes.is_held_up(task, handover)
        return waiting and task.approved_commit == handover.outgoing_work and not Pause.current().stopped

    def _push(self) -> bool:
        clone, commit = self._clone, self._handover.outgoing
        head = branches.fetch_branch(clone, self._handover.branch)
        if branches.can_obtain(clone, commit):
            if head and clone.is_ancestor(commit, head):
                return True
            if not head or clone.is_ancestor(head, commit):
                branches.push_branch(clone, self._handover.branch, commit)
                return True
        with self._locked() as (task, row):
            outcomes.clear_trouble(task, row)
            outcomes.rebuild_offer(task, row)
        return False

    def _record_delivery(self) -> None:
        with self._locked() as (task, row):
            if row.outgoing == self._handover.outgoing:
                outcomes.clear_trouble(task, row)
                outcomes.record_delivery(task, row)

    def _record_merge(self, merged: str, head: str, commits: int) -> None:
        start = branches.find_start(self._clone, merged, head, commits)
        with self._locked() as (task, row):
            outcomes.clear_trouble(task, row)
            outcomes.record_merge(task, row, start, merged)
        drop_task_refs(self._clone, task.pk)

    def _record_closing(self) -> None:
        with self._locked() as (task, row):
            outcomes.record_closing(task, row)

    def _follow_branch(self) -> None:
        handover, clone = self._handover, self._clone
        if self._task.status == Status.CANCELLED:
            self._record_closing()
        elif handover.outgoing and self._may_deliver() and self._push():
            self._record_delivery()
        elif self._task.status == Status.DONE:
            # The branch is read first, as it is deleted only after its merge.
            present, tip = branches.fetch_branch(clone, handover.branch), clone.tip()
            head = present or handover.head
            since = handover.searched_to if head == handover.head else self._task.base_commit
            if branches.can_obtain(clone, head) and (merged := branches.find_arrival(clone, head, since, tip)):
                self._record_merge(merged, head, branches.count_commits(clone, self._task.base_commit, head))
            elif not present:
                self._record_closing()
            else:
                if head != handover.head:  # After a squash, only this can tell that the deleted branch was merged.
                    keep_for_task(clone, self._task.pk, head)
                with self._locked() as (_, row):
                    row.head, row.searched_to, row.problem = head, tip, ""

    def _follow_pull(self, github: GitHub) -> None:
        handover = self._handover
        github.remembered, github.answers = handover.answers, {}
        pull = github.get_pull(handover.number) if handover.number else self._find_pull(github)
        cancelled = self._task.status == Status.CANCELLED
        if cancelled and pull and pull.state == "open":
            pull = github.edit_pull(pull.number, state="closed")
        if pull and pull.merged_at:
            self._take_merge(pull)
        elif cancelled or (pull and pull.state == "closed"):
            self._record_closing()
        elif handover.outgoing:
            self._deliver_pull(github, pull)
        elif pull:
            self._hear_objections(github, pull)

    def _find_pull(self, github: GitHub) -> Pull | None:
        """One that was opened just before a crash."""
        if found := github.find_pull(self._handover.branch):
            self._remember(found)
            return github.get_pull(found.number)
        return None

    def _remember(self, pull: Pull) -> None:
        with self._locked() as (_, row):
            row.number, row.url = pull.number, pull.html_url

    def _deliver_pull(self, github: GitHub, pull: Pull | None) -> None:
        if not (self._may_deliver() and self._push()):
            return
        description = describe_pull(self._task)
        if pull:
            github.edit_pull(pull.number, **description)
        else:
            self._remember(github.open_pull(head=self._handover.branch, base=self._project.branch, **description))
        self._record_delivery()

    def _take_merge(self, pull: Pull) -> None:
        if not (pull.merge_commit_sha and self._clone.contains(pull.merge_commit_sha)):
            raise MustWait(f"It was merged into {pull.base.ref}, but {self._project.branch} lacks its commit so far.")
        branches.fetch_commit(self._clone, pull.head.sha)
        self._record_merge(pull.merge_commit_sha, pull.head.sha, pull.commits)

    def _hear_objections(self, github: GitHub, pull: Pull) -> None:
        handover, clone, head, base = self._handover, self._clone, pull.head.sha, ""
        listening = outcomes.is_waiting(self._task) or outcomes.is_held_up(self._task, handover)
        objections = find_objections(github, pull, handover.handled) if listening else []
        # For a moment after a push, GitHub still reports on the commit before it.
        if objections and branches.fetch_branch(clone, handover.branch) == head:
            base = branches.fork_point(clone, head, clone.tip())
            keep_for_task(clone, self._task.pk, head)
        with self._locked() as (task, row):
            if github.answers != row.answers:
                row.answers, row.active_at = github.answers, timezone.now()
            outcomes.clear_trouble(task, row)
            if base and outcomes.is_waiting(task) and not row.outgoing:
                outcomes.return_to_author(task, row, objections, base, head)
