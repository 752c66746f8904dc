"""The one bounded response to each way in which a task's run can end without finishing."""

from agents.models import Run
from agents.runs.lifecycle import Ending, Outcome
from agents.team import pause_agent
from missions.models import Task
from missions.tasks.states import Awaiting, Status, block, move, pay_for_another_round, send_back, tell
from notifications.kinds import Kind

FAILED_RUNS_BEFORE_PAUSE = 6
FAILED_REVIEWS_BEFORE_BLOCK = 2


def respond_to_setback(task: Task, run: Run, outcome: Outcome) -> None:
    """Act on a locked task whose execution or review run has just been finished with `outcome`."""
    match outcome.ending:
        case Ending.ERROR:
            _respond_to_error(task, run)
        case Ending.CONFIGURATION:
            pause_agent(run, run.error)
            block(task, run.error, broken_agent=run.agent)
        case Ending.STUCK:
            block(task, f"{run.error} Its work is kept; retry it with a note that helps.")
        case Ending.CAP if outcome.cap and outcome.cap.key in ("task", run.kind):
            block(task, run.error, held_by=outcome.cap)
        case Ending.CRASHED if task.project.hold_crashed_work and run.kind == Run.Kind.EXECUTION:
            block(task, "Its run crashed, and the project holds crashed work for you to inspect.")
        case Ending.CAP | Ending.CRASHED:
            if pay_for_another_round(task):
                _wait_again(task, run)
        case _:
            _wait_again(task, run)


def _wait_again(task: Task, run: Run) -> None:
    """Back into line without using an attempt. Dispatch holds it for as long as the cause lasts."""
    tell(Kind.TASK_INTERRUPTED, task, f"was interrupted, and keeps its work. {run.error}")
    if run.kind == Run.Kind.REVIEW:
        move(task, Status.IN_REVIEW, awaiting=Awaiting.AGENT_REVIEW)
    else:
        move(task, Status.QUEUED)


def _respond_to_error(task: Task, run: Run) -> None:
    ended = Run.objects.filter(agent=run.agent_id, kind=run.kind).exclude(ending="").order_by("-pk")
    if (
        list(ended.values_list("ending", flat=True)[:FAILED_RUNS_BEFORE_PAUSE]).count(Ending.ERROR)
        == FAILED_RUNS_BEFORE_PAUSE
    ):
        pause_agent(run, f"Its last {FAILED_RUNS_BEFORE_PAUSE} runs all failed. {run.error}")
    if run.kind == Run.Kind.EXECUTION:
        send_back(task, run.error, task.feedback, back_off=True)
    elif task.reviews.filter(commit=task.work_commit, run__ending=Ending.ERROR).count() >= FAILED_REVIEWS_BEFORE_BLOCK:
        block(task, f"{run.agent} gave no verdict, and that is not an approval. {run.error}")
    elif pay_for_another_round(task):
        _wait_again(task, run)
