"""An attempt: put the work so far on the branch's tip, let the agent work, and save what it leaves."""

from contextlib import ExitStack
from dataclasses import dataclass

from django.db.models import F

from agents.llm import Interrupted, UserText
from agents.models import Run
from agents.runs.hosts import seen_within, send_to
from agents.runs.leases import Hold, hold_lease, this_host
from agents.runs.lifecycle import Ending, Outcome, begin_run, finish_run
from agents.runs.recovery import LEAVES_A_CASE, open_case
from agents.runs.transcript import partial_output
from agents.runtimes import Assignment, carry_out
from agents.sandbox import Sandbox, SandboxUnavailable
from agents.sandbox.serving import ServiceFailed
from agents.tools import Tool, WorktreeFiles
from missioncontrol.errors import Declined
from missioncontrol.validation import Input
from missioncontrol.wording import word
from missions.git import Clone, GitError, MustWait, NothingToSave, Snapshot
from missions.git.branches import fork_point
from missions.models import Attempt, Check, Task
from missions.pipeline.checking import check_work
from missions.pipeline.checkpoints import ref_of, saving_periodically
from missions.pipeline.setbacks import respond_to_setback
from missions.pipeline.workspace import Workspace, author_workspace, clone_of, describe_failure
from missions.tasks.research import deliver_report
from missions.tasks.states import Awaiting, Status, block, lock_task, move, send_back, tell
from notifications.kinds import Kind

LONGEST_EXCERPT, ALL_EXCERPTS = 8000, 48_000
RESTART_LEASES = 2  # How long a silent host has to come back and save its worktrees, in lengths of a lease.
ATTEMPTS = Attempt.objects.select_related("task", "run__agent", "run__project", "run__provider")


class Unprepared(Exception):
    """The agent could not be started, so nothing was spent."""


@dataclass(frozen=True)
class Remains:
    snapshot: Snapshot
    paths: list[str]


def execute_attempt(attempt_id: int) -> None:
    attempt = ATTEMPTS.get(pk=attempt_id)
    run, task = attempt.run, attempt.task
    if run.status != Run.Status.QUEUED:
        return
    assert run.project is not None
    task.project = run.project
    with hold_lease(task.subject) as hold:
        begin_run(run, hold)
        try:
            with author_workspace(task.project, hold, prefer=_last_slot(attempt)) as workspace:
                with ExitStack() as resources:
                    assignment = _prepare(attempt, workspace, resources)
                    with saving_periodically(attempt, workspace):
                        outcome = carry_out(run, hold, assignment)
                task = _close(attempt, hold, outcome, _save_work(attempt, workspace, outcome))
                if task.status == Status.CHECKING:
                    check_work(task, workspace)
        except Interrupted:
            _close(attempt, hold, Outcome.of_stop(hold), None)
        except (Unprepared, GitError, SandboxUnavailable, OSError) as error:
            _block_unprepared(attempt, hold, str(error))


def _last_slot(attempt: Attempt) -> str:
    """An agent's program may tie its context to the folder in which it worked."""
    earlier = Attempt.objects.filter(task=attempt.task_id).exclude(slot="").order_by("pk")
    return (earlier.values_list("slot", flat=True).last() or "") if attempt.number > 1 else ""


def _prepare(attempt: Attempt, workspace: Workspace, resources: ExitStack) -> Assignment:
    task, clone = attempt.task, workspace.clone
    tip, tree = clone.latest_tip(), ""
    if task.joins and not task.work_commit:  # Landing without these changes would pass for having merged them.
        clone.require(task.joins)
        task.base_commit, task.work_commit = fork_point(clone, task.joins, tip), task.joins
    if task.work_commit:
        replayed = clone.replay(task.base_commit, task.work_commit, tip)
        tree, task.conflicts = replayed.tree, sorted({*task.conflicts, *replayed.conflicts})
    workspace.check_out(tip, tree)
    builtin = attempt.run.agent.runtime == "builtin"
    sandbox, setup_failure = _equip(workspace, tip, task, resources, network=not builtin)
    if setup_failure and not task.work_commit:  # With work in it, the author may have caused this, and can fix it.
        raise Unprepared(setup_failure)
    attempt.host, attempt.slot, attempt.base_commit = this_host(), workspace.slot.name, tip
    with workspace.hold.fenced():
        attempt.save(update_fields=["host", "slot", "base_commit"])
        if task.conflicts:
            Task.objects.filter(pk=task.pk).update(conflicts=task.conflicts)
    return Assignment(
        duties=word(
            "missions/research_duties.txt" if task.kind == Task.Kind.RESEARCH else "missions/execution_duties.txt",
            project=task.project,
            builtin=builtin,
            variables=[name for name in sandbox.neighbours.env if name != "PATH"],
        ),
        turns=[UserText(_describe(attempt, workspace, setup_failure))],
        topic=f"{task.title} {task.description}",
        files=WorktreeFiles(workspace.slot.worktree, workspace.slot.excludes),
        sandbox=sandbox,
        env={"MISSIONCONTROL_TASK_ID": str(task.pk), "MISSIONCONTROL_ATTEMPT": str(attempt.number)},
        tools=[_setup_tool(attempt, workspace)] if task.project.setup_command.strip() else [],
        conclude_with="submit",
    )


def _equip(workspace: Workspace, tip: str, task: Task, resources: ExitStack, *, network: bool) -> tuple[Sandbox, str]:
    """Run the set-up and start the services. Returns the agent's sandbox, and what failed."""
    failure = workspace.set_up(Check.Stage.AUTHOR, tip, [task])
    problem = describe_failure(failure) if failure else ""
    try:
        return resources.enter_context(workspace.with_services(network=network)), problem
    except ServiceFailed as error:
        return workspace.sandbox, problem or str(error)


def _describe(attempt: Attempt, workspace: Workspace, setup_failure: str) -> str:
    task = attempt.task
    # The last run in which the agent got to do anything.
    earlier = Run.objects.filter(attempt__task=task, attempt__open=False).exclude(attempt__base_commit="")
    last = earlier.order_by("pk").last() if attempt.number > 1 else None
    unfinished = last if last and last.conclusion.get("tool") != "submit" and last.ending != Ending.FINISHED else None
    dependencies = task.depends_on.annotate(report=F("result")).order_by("pk")
    evidence = task.evidence.order_by("pk")
    return word(
        "missions/execution_request.txt",
        task=task,
        dependencies=dependencies,
        evidence=evidence,
        excerpt=min(LONGEST_EXCERPT, ALL_EXCERPTS // max(len(dependencies) + len(evidence), 1)),
        changes=workspace.clone.changes(task.base_commit, task.work_commit)[:200] if task.work_commit else [],
        unfinished=unfinished,
        partial_output=partial_output(unfinished.pk) if unfinished else "",
        setup_failure=setup_failure,
    )


def _setup_tool(attempt: Attempt, workspace: Workspace) -> Tool:
    def set_up(_: Input) -> str:
        workspace.slot.forget_setup()
        if failure := workspace.set_up(Check.Stage.AUTHOR, attempt.base_commit, [attempt.task]):
            raise Declined(describe_failure(failure))
        return "The set-up succeeded."

    return Tool(
        "run_setup", "Run the project's set-up, with the network, after you change dependencies.", Input, set_up
    )


def _save_work(attempt: Attempt, workspace: Workspace, outcome: Outcome) -> Remains:
    ref = ref_of(attempt, workspace)
    snapshot = workspace.slot.snapshot(attempt.base_commit, ref, exclude=workspace.project.copy_files)
    return _list_remains(attempt, workspace.clone, snapshot, outcome)


def _last_saved(attempt: Attempt, clone: Clone, outcome: Outcome) -> Remains | None:
    """What was saved during the run, if anything. Otherwise the task goes on from the end of its previous one."""
    if not attempt.commit:
        return None
    tree = clone.tree_of(attempt.commit)
    snapshot = Snapshot(attempt.commit, tree, empty=tree == clone.tree_of(attempt.base_commit))
    return _list_remains(attempt, clone, snapshot, outcome)


def _list_remains(attempt: Attempt, clone: Clone, snapshot: Snapshot, outcome: Outcome) -> Remains:
    changes = clone.changes(attempt.base_commit, snapshot.commit) if outcome.ending in LEAVES_A_CASE else []
    return Remains(snapshot, [change.path for change in changes[:1000]])


def _close(attempt: Attempt, hold: Hold, outcome: Outcome, remains: Remains | None) -> Task:
    run = attempt.run
    with hold.fenced():
        task = lock_task(attempt.task_id)
        task.project = attempt.task.project
        if run.status in Run.LIVE:
            finish_run(run, outcome)
        attempt.open, attempt.commit = False, remains.snapshot.commit if remains else ""
        attempt.save(update_fields=["open", "commit"])
        # After a late recovery the operator may already have approved an earlier snapshot.
        if remains and task.status not in (Status.IN_REVIEW, Status.MERGING, Status.DONE):
            task.base_commit, task.work_commit = attempt.base_commit, "" if remains.snapshot.empty else attempt.commit
        if outcome.ending in LEAVES_A_CASE:
            open_case(run, snapshot=attempt.commit, files=remains.paths if remains else [])
        if task.status != Status.RUNNING:
            task.save()
        elif outcome.ending == Ending.FINISHED:
            _hand_in(task, run, outcome)
        else:
            respond_to_setback(task, run, outcome)
        if task.status != Status.CHECKING:
            hold.hand_over()
    return task


def _hand_in(task: Task, run: Run, outcome: Outcome) -> None:
    conclusion = outcome.conclusion
    if conclusion.get("tool") == "ask_operator":
        question = {"question": conclusion["question"], "options": conclusion["options"]}
        why = f"{task.author} asks: {question['question']}"
        move(task, Status.BLOCKED, awaiting=Awaiting.ANSWER, why=why, question=question, blocked_in=Status.QUEUED)
        tell(Kind.QUESTION_ASKED, task, f"has a question. {why}", options=question["options"])
    elif task.kind == Task.Kind.RESEARCH:
        deliver_report(task, conclusion.get("summary") or outcome.text, by=run.actor)
    elif not task.work_commit:
        task.summary = conclusion.get("summary", "")
        send_back(task, "The work was handed in, but no file differs from the branch.")
    else:
        move(task, Status.CHECKING, summary=conclusion.get("summary", ""), feedback="")
        tell(Kind.TASK_SUBMITTED, task, "was handed in.")


def _block_unprepared(attempt: Attempt, hold: Hold, error: str) -> None:
    with hold.fenced():
        task = lock_task(attempt.task_id)
        if attempt.run.status in Run.LIVE:
            finish_run(attempt.run, Outcome(Ending.CONFIGURATION, error))
        if attempt.open and not attempt.slot:  # Otherwise its slot is kept until a snapshot succeeds.
            Attempt.objects.filter(pk=attempt.pk).update(open=False)
        if task.status == Status.RUNNING:
            block(task, error)
        hold.hand_over()


def recover_attempt(attempt_id: int) -> None:
    """Close an attempt whose run ended without it, saving whatever is in its slot."""
    attempt = ATTEMPTS.get(pk=attempt_id)
    if _is_left_to_its_host(attempt):
        return
    with hold_lease(attempt.task.subject, pausable=False) as hold:
        attempt = ATTEMPTS.get(pk=attempt_id)
        if not attempt.open or attempt.run.status in Run.LIVE:
            return
        outcome = Outcome(Ending(attempt.run.ending), attempt.run.error)
        try:
            remains = _salvage(attempt, hold, outcome)
        except (GitError, OSError) as error:
            _explain_wait(attempt, str(error))
        else:
            _close(attempt, hold, outcome, remains)


def _is_left_to_its_host(attempt: Attempt) -> bool:
    """Only the host that has the slot can save its last edits, so it gets the time that a restart takes."""
    if not attempt.open or attempt.host in ("", this_host()):
        return False
    if (host := seen_within(RESTART_LEASES).filter(key=attempt.host).first()) is None:
        return False
    send_to(host, "missions.jobs.recover_execution", attempt.pk)
    if not attempt.task.why_waiting:
        _explain_wait(attempt, f"Its last edits are on {host}. Unless that host saves them soon, it goes on without.")
    return True


def _salvage(attempt: Attempt, hold: Hold, outcome: Outcome) -> Remains | None:
    project = attempt.task.project
    clone = clone_of(project)
    if attempt.host != this_host():
        return _last_saved(attempt, clone, outcome)
    if (slot := clone.slot(attempt.slot)) is None:
        raise MustWait("Its crashed run's processes are still alive, so its worktree cannot be saved yet.")
    try:
        with slot:
            return _save_work(attempt, Workspace(project, clone, slot, hold), outcome)
    except NothingToSave:  # As after a restore.
        return _last_saved(attempt, clone, outcome)
    except (GitError, OSError) as error:
        raise MustWait(f"Its worktree ({slot.worktree}) cannot be saved yet: {error}") from error


def _explain_wait(attempt: Attempt, why: str) -> None:
    waiting = Task.objects.filter(pk=attempt.task_id, status__in=[Status.RUNNING, Status.QUEUED])
    waiting.filter(attempts=attempt, attempts__open=True).update(why_waiting=why)
