"""An agent's review of one exact commit."""

from contextlib import ExitStack, suppress
from dataclasses import replace

from agents.llm import Interrupted, UserText
from agents.models import Agent, Run
from agents.runs.leases import Hold, hold_lease
from agents.runs.lifecycle import Ending, Outcome, begin_run, finish_run
from agents.runs.recovery import LEAVES_A_CASE, open_case
from agents.runtimes import Assignment, carry_out
from agents.sandbox import SandboxUnavailable
from missioncontrol import limits
from missioncontrol.wording import word
from missions.git import GitError
from missions.models import Review, Task
from missions.pipeline.setbacks import respond_to_setback
from missions.pipeline.workspace import author_workspace, clone_of
from missions.protection import deleted_tests
from missions.tasks.approval import seek_approval
from missions.tasks.lessons import teach_author
from missions.tasks.states import Awaiting, lock_task, send_back, tell
from notifications.kinds import Kind

SHOWN_DIFF = 120_000
SEARCHED_DIFF = 20_000_000

REVIEWS = Review.objects.select_related("task__project", "run__agent", "run__project", "run__provider")


def review_work(review_id: int) -> None:
    review = REVIEWS.get(pk=review_id)
    if (run := review.run) is None or run.status != Run.Status.QUEUED:
        return
    with hold_lease(review.task.subject) as hold:
        begin_run(run, hold)
        try:
            with ExitStack() as resources:
                outcome = carry_out(run, hold, _prepare(review, run, hold, resources))
        except Interrupted:
            outcome = Outcome.of_stop(hold)
        except (GitError, OSError) as error:
            outcome = Outcome(Ending.ERROR, str(error))
        if outcome.ending == Ending.FINISHED and outcome.conclusion.get("tool") != "verdict":
            outcome = Outcome(Ending.ERROR, "The review ended without a verdict.")
        _close(review, run, hold, outcome)


def _prepare(review: Review, run: Run, hold: Hold, resources: ExitStack) -> Assignment:
    task, clone = review.task, clone_of(review.task.project)
    changes = clone.changes(review.base_commit, review.commit)
    diff = clone.diff(review.base_commit, review.commit, SEARCHED_DIFF)
    request = word(
        "missions/review_request.txt",
        task=task,
        changes=changes[:500],
        diff=limits.cut(diff, SHOWN_DIFF),
        deleted_tests=deleted_tests(changes, diff)[:100],
        rejections=task.reviews.filter(approved=False).order_by("pk"),
    )
    assignment = Assignment(
        duties=word("missions/review_duties.txt", project=task.project, command=run.agent.runtime == "command"),
        turns=[UserText(request)],
        topic=f"{task.title} {task.description}",
        files=clone.files(review.commit),
        instructions_from=clone.files(review.base_commit),
        env={"MISSIONCONTROL_TASK_ID": str(task.pk)},
        conclude_with="verdict",
    )
    if run.agent.runtime == Agent.Runtime.BUILTIN:
        return assignment
    workspace = resources.enter_context(author_workspace(task.project, hold))
    workspace.check_out(review.base_commit, clone.tree_of(review.commit))
    sandbox = workspace.sandbox
    with suppress(SandboxUnavailable):  # The work has passed its checks, and can be read without.
        sandbox = resources.enter_context(workspace.with_services(network=True))
    return replace(assignment, sandbox=replace(sandbox, read_only=True))


def recover_review(review_id: int) -> None:
    """Close a review whose run ended without it."""
    with hold_lease(REVIEWS.get(pk=review_id).task.subject, pausable=False) as hold:
        review = REVIEWS.get(pk=review_id)
        if review.open and (run := review.run) and run.status not in Run.LIVE:
            _close(review, run, hold, Outcome(Ending(run.ending), run.error))


def _close(review: Review, run: Run, hold: Hold, outcome: Outcome) -> None:
    with hold.fenced():
        task = lock_task(review.task_id)
        hold.hand_over()
        if run.status in Run.LIVE:
            finish_run(run, outcome)
        if outcome.ending == Ending.FINISHED:
            review.approved, review.notes = outcome.conclusion["approved"], outcome.conclusion["notes"]
        review.open = False
        review.save()
        if outcome.ending in LEAVES_A_CASE:
            open_case(run)
        if task.awaiting != Awaiting.AGENT_REVIEW or task.work_commit != review.commit:
            return
        if review.approved is None:
            respond_to_setback(task, run, outcome)
        else:
            _act_on_verdict(task, review, run)


def _act_on_verdict(task: Task, review: Review, run: Run) -> None:
    if review.approved:
        tell(Kind.REVIEW_APPROVED, task, f"was approved by {run.agent}.", by=run.actor)
        seek_approval(task)
    else:
        tell(Kind.REVIEW_REJECTED, task, f"was rejected by {run.agent}. {limits.cut(review.notes, 1000)}", by=run.actor)
        teach_author(task, "rejected", review.notes, by=run.actor)
        send_back(
            task, f"{run.agent} rejected it.", f"{run.agent} reviewed your work and rejected it:\n\n{review.notes}"
        )
