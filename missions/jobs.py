"""The Celery jobs of the pipeline. Each carries an id, and may arrive twice or never."""

from agents.jobs import job
from missioncontrol.threads import Coalesced
from missions import housekeeping
from missions.pipeline import branch_health, checking, execution, merge_queue
from missions.pipeline import review as reviews
from missions.pipeline.dispatch import dispatch_work
from missions.pipeline.sweep import sweep_pipeline, tidy_clones
from missions.planning import thinking
from missions.planning.cycles import open_due_cycles
from missions.planning.dispatch import resend_lost_thoughts, start_thoughts
from missions.planning.progress import advance_mission, advance_missions
from missions.planning.routines import run_due_routines
from missions.projects import perform_dry_run


def _start_waiting_work(*, thorough: bool = False) -> None:
    start_thoughts()  # First, as they are few, and a full queue of tasks would never leave them a place.
    dispatch_work(thorough=thorough)


_dispatch = Coalesced(_start_waiting_work)


@job
def dispatch() -> None:
    _dispatch()


@job
def execute(attempt_id: int) -> None:
    execution.execute_attempt(attempt_id)


@job
def check(task_id: int) -> None:
    checking.resume_checking(task_id)


@job
def review(review_id: int) -> None:
    reviews.review_work(review_id)


@job
def merge(project_id: int) -> None:
    merge_queue.merge_approved_tasks(project_id)


@job
def watch_branch(project_id: int) -> None:
    branch_health.watch_branch(project_id)


@job
def dry_run(project_id: int) -> None:
    perform_dry_run(project_id)


@job
def recover_execution(attempt_id: int) -> None:
    execution.recover_attempt(attempt_id)


@job
def recover_review(review_id: int) -> None:
    reviews.recover_review(review_id)


@job
def advance(mission_id: int) -> None:
    advance_mission(mission_id)


@job
def sweep() -> None:
    sweep_pipeline()
    advance_missions()
    resend_lost_thoughts()
    _start_waiting_work(thorough=True)


@job
def think(thought_id: int) -> None:
    thinking.think(thought_id)


@job
def keep_schedules() -> None:
    run_due_routines()
    open_due_cycles()


@job
def tidy() -> None:
    tidy_clones()


@job
def keep_house() -> None:
    housekeeping.back_up_when_due()
    housekeeping.prune_old_records()
