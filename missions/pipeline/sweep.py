"""Repairing whatever the fast path missed: lost wake-ups, and work whose worker is gone."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from agents.models import Lease, Project, Run
from agents.runs.capacity import STOPPED, Pause
from agents.runs.hosts import MAIN_IS_GONE, ON_A_PATH, live_hosts
from agents.runs.lifecycle import end_crashed_runs
from missioncontrol.database import Probe
from missioncontrol.queue import enqueue
from missions import dry_runs
from missions.models import Attempt, DryRun, Review, Task
from missions.models.tasks import LANDED
from missions.pipeline import branch_health, merge_queue
from missions.pipeline.task_refs import drop_task_refs, list_kept_tasks
from missions.pipeline.workspace import clone_of, unsaved_slots
from missions.tasks.states import Status

LOST_AFTER = timedelta(seconds=1)
KEPT_SLOTS = 8
DRY_RUNS = DryRun.objects.filter(status=DryRun.Status.PENDING)
CHECKS_AND_MERGES = Task.objects.filter(merge_queue.DUE, status__in=[Status.CHECKING, Status.MERGING]).exclude(
    awaiting=Task.Awaiting.HANDOVER
)
_is_anything_under_way = Probe(
    Lease.objects.all(),
    Run.objects.filter(status__in=Run.LIVE),
    Attempt.objects.filter(open=True),
    Review.objects.filter(open=True),
    DRY_RUNS,
    CHECKS_AND_MERGES,
)


def sweep_pipeline() -> None:
    if _is_anything_under_way():
        _repair()
    if settings.JOINED:
        _explain_stranded_work()


def _repair() -> None:
    end_crashed_runs()
    held = set(Lease.objects.values_list("name", flat=True))
    unattended = Q(run__status=Run.Status.QUEUED, run__created_at__lt=timezone.now() - LOST_AFTER)
    unattended |= ~Q(run__ending="")
    for model, start, recover in ((Attempt, "execute", "recover_execution"), (Review, "review", "recover_review")):
        rows = model.objects.filter(unattended, open=True).values_list("pk", "run__subject", "run__ending")
        for row_id, subject, ending in rows:
            if subject not in held:
                enqueue(f"missions.jobs.{recover if ending else start}", row_id)
    for project_id in DRY_RUNS.values_list("project", flat=True):
        if dry_runs.lease_name(project_id) not in held:
            enqueue("missions.jobs.dry_run", project_id)
    _resume_checks_and_merges(held)


def _explain_stranded_work() -> None:
    """Dispatch does so for the work that has yet to start."""
    under_way = [Status.RUNNING, Status.CHECKING, Status.IN_REVIEW, Status.MERGING]
    tasks = Task.objects.filter(status__in=under_way, project__in=ON_A_PATH)
    if any(host.main for host in live_hosts()):
        tasks.filter(why_waiting=MAIN_IS_GONE).update(why_waiting="")
    else:
        tasks.filter(why_waiting="").update(why_waiting=MAIN_IS_GONE)


def _resume_checks_and_merges(held: set[str]) -> None:
    tasks = CHECKS_AND_MERGES
    if not (rows := list(tasks.values_list("pk", "status", "awaiting", "project"))):
        return
    if Pause.current().stopped:
        tasks.filter(awaiting="").exclude(why_waiting=STOPPED).update(why_waiting=STOPPED)
        return
    tasks.filter(why_waiting=STOPPED).update(why_waiting="")
    jobs = {}  # By the lease that each would take.
    for task_id, status, awaiting, project_id in rows:
        if awaiting == Task.Awaiting.BRANCH:
            jobs[branch_health.lease_name(project_id)] = ("missions.jobs.watch_branch", project_id)
        elif status == Status.CHECKING:
            jobs[Task.subject_of(task_id)] = ("missions.jobs.check", task_id)
        else:
            jobs[merge_queue.lease_name(project_id)] = ("missions.jobs.merge", project_id)
    for name in jobs.keys() - held:
        enqueue(*jobs[name])


def tidy_clones() -> None:
    """Bound the disk that slots and loose objects take on this host."""
    projects = Project.objects.filter(tasks__updated_at__gt=timezone.now() - timedelta(days=1)).distinct()
    for project in projects.exclude(pk__in=ON_A_PATH) if settings.JOINED else projects:
        if not (clone := clone_of(project)).folder.exists():
            continue
        for task_id in project.tasks.filter(LANDED, pk__in=list_kept_tasks(clone)).values_list("pk", flat=True):
            drop_task_refs(clone, task_id)  # Another host landed it.
        clone.trim_slots(KEPT_SLOTS, unsaved_slots(project))
        if not project.tasks.filter(status__in=[Status.RUNNING, Status.CHECKING, Status.MERGING]).exists():
            clone.collect_garbage()
