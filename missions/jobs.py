"""The Celery jobs of the pipeline. Each carries an id, and may arrive twice or never."""

from agents.jobs import job
from agents.runs.hosts import live_hosts, near_project, on_main_host, send_to
from agents.runs.leases import this_host
from missioncontrol.database import Probe
from missioncontrol.threads import Coalesced
from missions import housekeeping
from missions.dry_runs import perform_dry_run
from missions.pipeline import branch_health, checking, execution, merge_queue
from missions.pipeline import review as reviews
from missions.pipeline.dispatch import dispatch_work
from missions.pipeline.sharing import drop_unneeded_bundles
from missions.pipeline.sweep import sweep_pipeline, tidy_clones
from missions.pipeline.waiting import RELEASED, STARTABLE
from missions.planning import thinking
from missions.planning.cycles import open_due_cycles
from missions.planning.dispatch import UNATTENDED, WAITING, resend_lost_thoughts, start_thoughts
from missions.planning.progress import BEHIND, advance_mission, advance_missions
from missions.planning.routines import run_due_routines
from missions.remotes import following, integration


def _start_waiting_work(*, thorough: bool = False) -> None:
    start_thoughts()  # First, as they are few, and a full queue of tasks would never leave them a place.
    dispatch_work(thorough=thorough)


_dispatch = Coalesced(_start_waiting_work)
_is_anything_waiting = Probe(STARTABLE, RELEASED, WAITING, UNATTENDED, BEHIND)


@job
def dispatch() -> None:
    _dispatch()


@job
@near_project("tasks__attempts", needs_room=True)
def execute(attempt_id: int) -> None:
    execution.execute_attempt(attempt_id)


@job
@near_project("tasks")
def check(task_id: int) -> None:
    checking.resume_checking(task_id)


@job
@near_project("tasks__reviews", needs_room=True)
def review(review_id: int) -> None:
    reviews.review_work(review_id)


@job
@near_project("pk")
def merge(project_id: int) -> None:
    merge_queue.merge_approved_tasks(project_id)


@job
@near_project("pk")
def follow_handovers(project_id: int) -> None:
    following.follow_handovers(project_id)


@job
@near_project("pk")
def integrate(project_id: int) -> None:
    integration.integrate(project_id)


@job
@near_project("pk")
def watch_branch(project_id: int) -> None:
    branch_health.watch_branch(project_id)


@job
@near_project("pk")
def dry_run(project_id: int) -> None:
    perform_dry_run(project_id)


@job
@near_project("tasks__attempts")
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
    if _is_anything_waiting():
        advance_missions()
        resend_lost_thoughts()
        _start_waiting_work(thorough=True)


@job
@near_project("thoughts", needs_room=True)
def think(thought_id: int) -> None:
    thinking.think(thought_id)


@job
def keep_schedules() -> None:
    run_due_routines()
    open_due_cycles()
    following.wake_due_handovers()
    integration.wake_due_integrations()


@job
def tidy() -> None:
    for host in live_hosts():
        if host.key != this_host():
            send_to(host, "missions.jobs.tidy_host")
    drop_unneeded_bundles()
    tidy_clones()


@job
def tidy_host() -> None:
    tidy_clones()


@job
@on_main_host
def keep_house() -> None:
    housekeeping.back_up_when_due()
    housekeeping.prune_old_records()
