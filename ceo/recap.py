"""What happened while the operator was away: for each project what landed, what failed and what is left."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal

from django.db.models import Count, Exists, OuterRef, Subquery, Sum
from django.utils import timezone

from agents.access.permissions import require_operator
from agents.models import Project, Run
from missioncontrol.actor import Actor
from missions.models import Check, Review, Task
from notifications.events import record_event
from notifications.kinds import Kind
from notifications.models import Event

ENDED = Task.objects.filter(status__in=[Task.Status.DONE, Task.Status.FAILED])
_APPROVALS = Review.objects.filter(task=OuterRef("pk"), approved=True).order_by("-pk")
_DESCRIBED = (
    ENDED.select_related("author", "budget")
    .only(
        "project",
        "mission",
        "title",
        "status",
        "summary",
        "why_waiting",
        "merged_commit",
        "finished_at",
        "author__name",
        "budget__usd_spent",
    )
    .annotate(
        checked=Exists(
            Check.objects.filter(tasks=OuterRef("pk"), stage=Check.Stage.MERGE, passed=True, is_setup=False)
        ),
        reviewer=Subquery(_APPROVALS.values("reviewer")[:1]),
        reverted=Exists(Task.objects.filter(reverts=OuterRef("pk")).exclude(status=Task.Status.CANCELLED)),
    )
)


@dataclass
class ProjectRecap:
    """`done` and `failed` hold only the latest tasks, each with `checked`, `reviewer` and `reverted`."""

    project: Project
    done: list[Task] = field(default_factory=list)
    failed: list[Task] = field(default_factory=list)
    done_count: int = 0
    failed_count: int = 0
    left: dict[str, int] = field(default_factory=dict)
    spend_usd: Decimal = Decimal(0)

    @property
    def unlisted(self) -> int:
        return self.done_count + self.failed_count - len(self.done) - len(self.failed)


@dataclass(frozen=True)
class Recap:
    since: datetime
    projects: list[ProjectRecap]
    done_count: int
    failed_count: int
    left_count: int
    spend_usd: Decimal


def last_looked() -> datetime:
    """When the operator last marked the recap as read, or else a day ago."""
    marks = Event.objects.filter(kind=Kind.RECAP_READ).order_by("-pk").values_list("created_at", flat=True)
    return marks.first() or timezone.now() - timedelta(days=1)


def mark_read(*, by: Actor) -> None:
    require_operator(by, "marks the recap as read")
    record_event(Kind.RECAP_READ, "Marked the recap as read.", by=by)


def read_recap(since: datetime, limit: int = 30) -> Recap:
    """Projects in which nothing has happened and nothing is left are left out."""
    spend = dict(Run.objects.filter(created_at__gte=since).values_list("project").annotate(Sum("cost_usd")))
    ended = ENDED.filter(finished_at__gte=since).values_list("project", "status").annotate(count=Count("*"))
    left = Task.objects.filter(status__in=Task.OPEN).values_list("project", "status").annotate(count=Count("*"))
    counts: dict[int, dict[str, int]] = defaultdict(dict)
    for project_id, status, count in [*ended, *left]:
        counts[project_id][status] = count
    parts = {
        project.pk: ProjectRecap(
            project,
            done_count=counts[project.pk].pop(Task.Status.DONE, 0),
            failed_count=counts[project.pk].pop(Task.Status.FAILED, 0),
            left={status: counts[project.pk][status] for status in Task.OPEN if status in counts[project.pk]},
            spend_usd=spend.get(project.pk, Decimal(0)),
        )
        for project in Project.objects.filter(pk__in=[*counts, *filter(None, spend)]).only("name").order_by("name")
    }
    # Chosen first, or PostgreSQL would join every task of the period before it sorts them.
    latest = ENDED.filter(finished_at__gte=since, project__in=list(parts)).order_by("-finished_at")[:limit]
    for task in _DESCRIBED.filter(pk__in=latest.values("pk")).order_by("-finished_at"):
        part = parts[task.project_id]
        (part.done if task.status == Task.Status.DONE else part.failed).append(task)
    return Recap(
        since,
        list(parts.values()),
        sum(part.done_count for part in parts.values()),
        sum(part.failed_count for part in parts.values()),
        sum(sum(part.left.values()) for part in parts.values()),
        sum(spend.values(), Decimal(0)),
    )
