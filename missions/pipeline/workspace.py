"""A project's slot in use: its sandbox, its set-up and its checks."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from django.conf import settings
from django.db import InterfaceError, OperationalError

from agents.llm import Interrupted
from agents.models import Project
from agents.redaction import Redactor
from agents.runs.leases import Hold, LeaseLost, this_host
from agents.sandbox import Result, Sandbox, SandboxUnavailable
from agents.sandbox.serving import ServiceFailed, serving
from agents.services import read_services
from missioncontrol import limits
from missioncontrol.database import release_connection
from missioncontrol.errors import Declined
from missions.commands import STRICT_SHELL
from missions.git import Clone, GitError, MustWait, Slot
from missions.git.disk import remove
from missions.git.source import is_remote
from missions.models import Attempt, Check, Task
from missions.pipeline.sharing import SharedClone, has_bundles
from notifications.events import record_event
from notifications.kinds import Kind

_check_places = threading.Semaphore(settings.CONCURRENT_CHECKS)


def clone_of(project: Project) -> Clone:
    place = (settings.HOME.projects / str(project.pk), project.repo, project.landing_branch)
    if is_remote(project.repo):
        return SharedClone(*place, project.pk) if has_bundles(project) else Clone(*place)
    if settings.JOINED:  # The same path here would be another repository, if any.
        raise MustWait(f"{project} is a folder on the main host, which this one cannot read.")
    return Clone(*place)


def unsaved_slots(project: Project) -> set[str]:
    """Slots that hold work of which there is no snapshot yet, maybe because its worker died."""
    here = Attempt.objects.filter(open=True, task__project=project, host=this_host())
    return set(here.values_list("slot", flat=True))


@dataclass(frozen=True)
class Workspace:
    project: Project
    clone: Clone
    slot: Slot
    hold: Hold

    @property
    def sandbox(self) -> Sandbox:
        return Sandbox(
            worktree=self.slot.worktree,
            home=self.slot.home,
            readable=[self.clone.git_dir],
            env=self.project.secrets,
            network=self.project.network,
            enabled=self.project.sandbox,
            lock_fd=self.slot.lock_fd,
        )

    @contextmanager
    def with_services(self, *, network: bool = False) -> Iterator[Sandbox]:
        """The sandbox, with new instances of the project's services. `network` is for a program that always has it."""
        sandbox = replace(self.sandbox, network=network or self.project.network)
        if not self.project.services:
            yield sandbox
            return
        release_connection()
        remove(self.slot.services)  # What a killed worker left.
        try:
            with serving(sandbox, read_services(self.project.services), self.slot.services, self.hold.stop) as served:
                yield served
        finally:
            remove(self.slot.services)

    def check_out(self, base: str, tree: str = "") -> None:
        self.slot.check_out(base, tree)
        self.slot.copy_in(self.project.copy_files)

    def set_up(self, stage: Check.Stage, commit: str, tasks: Sequence[Task] = ()) -> Check | None:
        """Run the set-up command if this slot needs it. Returns its record if it failed."""
        command = self.project.setup_command
        if not command.strip() or not self.slot.needs_setup(command):
            return None
        record = Check(stage=stage, command=command, is_setup=True, commit=commit)
        if not self._run(record, tasks).passed:
            return record
        self.slot.mark_set_up(command)
        return None

    def check(self, stage: Check.Stage, commit: str, tasks: Sequence[Task] = ()) -> Check | None:
        """Set up if need be, and run the check command. Returns the record of whichever failed."""
        command = self.project.check_command
        if not command.strip():
            return None
        if failure := self.set_up(stage, commit, tasks):
            return failure
        record = self._run(Check(stage=stage, command=command, is_setup=False, commit=commit), tasks)
        return None if record.passed else record

    def _run(self, record: Check, tasks: Sequence[Task]) -> Check:
        timeout, stop = self.project.check_timeout_seconds, self.hold.stop
        release_connection()
        while not _check_places.acquire(timeout=0.5):
            if stop.is_set():
                raise Interrupted
        try:
            result = self._execute(record)
        finally:
            _check_places.release()
        if result.ending == "stopped":
            raise Interrupted
        timed_out = f"\n[Timed out after {timeout} s (check_timeout_seconds).]" if result.ending == "timeout" else ""
        record.project, record.passed, record.seconds = self.project, result.ok, result.seconds
        record.output = Redactor.of_instance()(result.output) + timed_out
        record.tree = self.clone.tree_of(record.commit)
        with self.hold.fenced():
            record.save()
            record.tasks.add(*tasks)
            if record.passed and not record.is_setup:
                self._note_flakiness(record)
        return record

    def _execute(self, record: Check) -> Result:
        run = partial(
            Sandbox.run,
            command=record.command,
            timeout=self.project.check_timeout_seconds,
            stop=self.hold.stop,
            limit=limits.CHECK_OUTPUT,
            shell=STRICT_SHELL,
        )
        if record.is_setup:
            return run(replace(self.sandbox, env={}, network=True))
        started = time.monotonic()
        try:
            with self.with_services() as sandbox:
                return run(sandbox)
        except ServiceFailed as failure:  # The change under test may be the cause, as with any failed check.
            return Result(1, str(failure), "exited", time.monotonic() - started)

    def _note_flakiness(self, passed: Check) -> None:
        # An author's slot holds whatever the author left, so only like is compared with like.
        same = self.project.checks.filter(tree=passed.tree, command=passed.command, stage=passed.stage)
        if same.filter(passed=False, flaky=False).update(flaky=True):
            summary = f"The {passed} of {self.project} is flaky: it failed and then passed on the same tree."
            record_event(Kind.CHECK_FLAKY, summary, about=self.project, check=passed.pk)


@contextmanager
def author_workspace(project: Project, hold: Hold, *, prefer: str = "") -> Iterator[Workspace]:
    """A slot of the pool in which unapproved work runs."""
    clone, unavailable = clone_of(project), set[str]()
    while True:
        with clone.take_slot("work", prefer=prefer, unavailable=unavailable) as slot:
            # Asked only once the slot is locked, since its last user may have died a moment ago.
            unavailable = unsaved_slots(project)
            if slot.name not in unavailable:
                yield Workspace(project, clone, slot, hold)
                return


def describe_fault(error: Exception) -> str:
    """Why a stage could not be carried out. Only what the sweep can repair is raised again, so no fault repeats."""
    if isinstance(error, Interrupted | LeaseLost | OperationalError | InterfaceError):
        raise error
    if isinstance(error, GitError | SandboxUnavailable | OSError | Declined):
        return str(error)
    logging.getLogger(__name__).error("A stage of the pipeline failed unexpectedly", exc_info=error)
    return f"Mission Control itself failed ({type(error).__name__}). Its log has the details."


def describe_failure(failure: Check) -> str:
    """For the author, or for the operator."""
    return f"The {failure} failed:\n\n{limits.cut(failure.output.strip(), 12_000) or '(no output)'}"
