from decimal import Decimal

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Case, Q, When

from agents.models import Agent, Allowance, Budget, Project, Run
from missioncontrol.database import substring_index
from missions.models.missions import Mission

# Everything that decides who may take a waiting task, as one value that an index can order.
LINE = models.Func(
    models.Func("project", "assignee", "author", "mission_budget", template="ARRAY[%(expressions)s]"),
    "contributor_ids",
    function="array_cat",
    output_field=ArrayField(models.BigIntegerField()),
)
# Its work is on the branch, or it has none. One that was pushed to a branch of its own is done before that.
LANDED = Q(status="done", work_commit=models.F("merged_commit"))
IN_LINE = Q(status__in=["queued", "in_review"], awaiting__in=["", "agent_review"])


def hash_field() -> models.CharField:
    return models.CharField(max_length=64, blank=True)


class Merge(models.Model):
    """The decision to move a project's branch from `old_tip` to `new_tip`. Whoever finds it pending carries it out."""

    class Status(models.TextChoices):
        PENDING = "pending"
        LANDED = "landed"
        ABANDONED = "abandoned", "Abandoned, as the branch moved first"

    project = models.ForeignKey(Project, models.PROTECT, related_name="merges")
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    old_tip = hash_field()
    new_tip = hash_field()
    commits = models.JSONField(help_text="Each task's parent and commit, by task id.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project"], condition=Q(status="pending"), name="one_merge_at_a_time")
        ]

    def __str__(self) -> str:
        return f"merge {self.pk}"


class Task(models.Model):
    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        CHECKING = "checking"
        IN_REVIEW = "in_review", "In review"
        MERGING = "merging"
        DONE = "done"
        BLOCKED = "blocked"
        FAILED = "failed"
        CANCELLED = "cancelled"

    class Priority(models.TextChoices):
        LOW = "low"
        MEDIUM = "medium"
        HIGH = "high"
        URGENT = "urgent"

    class Kind(models.TextChoices):
        CODE = "code"
        RESEARCH = "research"

    class Awaiting(models.TextChoices):
        """What an open task needs before it can go on, where its status does not tell."""

        DEPENDENCY = "dependency"
        AGENT_REVIEW = "agent_review"
        OPERATOR_REVIEW = "operator_review"
        ANSWER = "answer"
        BRANCH = "branch", "A repair of the branch"
        HANDOVER = "handover", "People to merge it"

    CLOSED = (Status.DONE, Status.FAILED, Status.CANCELLED)
    OPEN = (Status.QUEUED, Status.RUNNING, Status.CHECKING, Status.IN_REVIEW, Status.MERGING, Status.BLOCKED)

    project = models.ForeignKey(Project, models.PROTECT, related_name="tasks")
    mission = models.ForeignKey(Mission, models.PROTECT, null=True, blank=True, related_name="tasks")
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.CODE)
    title = models.CharField(max_length=300)
    description = models.TextField(blank=True)
    objective = models.TextField(blank=True)
    tags = ArrayField(models.CharField(max_length=300), default=list, blank=True)
    priority = models.CharField(max_length=10, choices=Priority, default=Priority.MEDIUM)
    rank = models.GeneratedField(
        expression=Case(*(When(priority=name, then=-place) for place, name in enumerate(Priority.values))),
        output_field=models.SmallIntegerField(),
        db_persist=True,
    )
    assignee = models.ForeignKey(Agent, models.SET_NULL, null=True, blank=True, related_name="assigned_tasks")
    depends_on = models.ManyToManyField("self", symmetrical=False, blank=True, related_name="dependents")
    reverts = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="reverted_by")
    created_by = models.CharField(max_length=200)
    creator = models.ForeignKey(Agent, models.SET_NULL, null=True, blank=True, related_name="created_tasks")
    title_key = models.TextField(editable=False, help_text="The title reduced to what a rewording would keep.")

    status = models.CharField(max_length=20, choices=Status, default=Status.QUEUED)
    awaiting = models.CharField(max_length=20, choices=Awaiting, blank=True)
    why_waiting = models.TextField(blank=True)
    blocked_in = models.CharField(max_length=20, choices=Status, blank=True, help_text="Where a retry goes on from.")
    held_by = models.ForeignKey(Budget, models.SET_NULL, null=True, blank=True, related_name="+")
    broken_agent = models.ForeignKey(Agent, models.SET_NULL, null=True, blank=True, related_name="+")
    not_before = models.DateTimeField(null=True, blank=True)
    question = models.JSONField(default=dict, blank=True, help_text="`question` and `options`, while it is open.")
    failures = models.PositiveIntegerField(default=0, help_text="Attempts used since the operator last retried.")
    feedback = models.TextField(blank=True, help_text="Why the work came back, for the next attempt.")

    author = models.ForeignKey(Agent, models.SET_NULL, null=True, blank=True, related_name="authored_tasks")
    contributor_ids = ArrayField(models.BigIntegerField(), default=list, blank=True, help_text="None of them reviews.")
    summary = models.TextField(blank=True)
    base_commit = hash_field()
    work_commit = hash_field()
    checked_commit = hash_field()
    approved_commit = hash_field()
    merged_commit = models.CharField(max_length=64, blank=True, db_index=True)
    joins = models.CharField(max_length=64, blank=True, help_text="It lands as a merge with this second parent.")
    conflicts = ArrayField(models.TextField(), default=list, blank=True)
    protected_changes = ArrayField(models.TextField(), default=list, blank=True)
    merge = models.ForeignKey(Merge, models.SET_NULL, null=True, blank=True, related_name="tasks")

    budget = models.OneToOneField(Budget, models.PROTECT, related_name="+")
    mission_budget = models.ForeignKey(
        Budget,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="Of its mission, or of the mission during which an agent made it.",
    )
    allowance = models.ForeignKey(Allowance, models.PROTECT, related_name="+", db_index=False)
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)
    finished_at = models.DateTimeField(null=True, blank=True, db_index=True)

    class Meta:
        indexes = [
            models.Index(fields=["status", "id"], name="task_by_status"),
            models.Index(fields=["status", "finished_at"], include=["project"], name="task_by_ending"),
            models.Index(fields=["rank", "id"], condition=Q(status="queued", awaiting=""), name="task_queue"),
            models.Index("status", LINE, "rank", "id", condition=IN_LINE, name="task_in_line"),
            models.Index("status", LINE, condition=IN_LINE & Q(why_waiting=""), name="task_in_line_unexplained"),
            models.Index(fields=["project", "title_key"], name="task_by_title_key"),
            models.Index(fields=["project"], condition=~Q(joins=""), name="task_that_joins"),
            substring_index("title", "task_by_title_text"),
            substring_index("description", "task_by_description_text"),
        ]

    def __str__(self) -> str:
        return f"task {self.pk} ({self.title})"

    @staticmethod
    def subject_of(task_id: int) -> str:
        """The name of a task's runs, lease, guidance and recovery cases."""
        return f"task:{task_id}"

    @property
    def subject(self) -> str:
        return self.subject_of(self.pk)

    @property
    def event_ids(self) -> dict[str, int | None]:
        return {
            "task_id": self.pk,
            "project_id": self.project_id,
            "mission_id": self.mission_id,
            "agent_id": self.author_id,
        }

    @property
    def takes_verdict(self) -> bool:
        """The operator can approve or reject its work, which has passed the checks."""
        checked = self.work_commit != "" and self.checked_commit == self.work_commit
        return checked and self.status in (self.Status.IN_REVIEW, self.Status.BLOCKED, self.Status.FAILED)

    @property
    def is_stuck(self) -> bool:
        """It waits for the operator or for a broken branch, and a retry gets it going again."""
        stopped = (self.Status.BLOCKED, self.Status.FAILED, self.Status.CANCELLED)
        return self.status in stopped or self.awaiting == self.Awaiting.BRANCH

    @property
    def cost_usd(self) -> Decimal:
        return self.budget.usd_spent


class Attempt(models.Model):
    """One execution run on a task, and the work as it stood afterwards."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="attempts")
    number = models.PositiveIntegerField()
    run = models.OneToOneField(Run, models.PROTECT, related_name="attempt")
    open = models.BooleanField(default=True, help_text="Its work has yet to be saved and acted on.")
    host = models.CharField(max_length=100, blank=True, default="", help_text="The one that has its slot.")
    slot = models.CharField(max_length=40, blank=True, help_text="Never reused while the attempt is open.")
    base_commit = hash_field()
    commit = hash_field()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["task"], condition=Q(open=True), name="one_open_attempt_per_task"),
            models.UniqueConstraint(fields=["task", "number"], name="one_attempt_per_number"),
        ]

    def __str__(self) -> str:
        return f"attempt {self.number} of task {self.task_id}"


class Check(models.Model):
    """One run of a project's set-up or check command that Mission Control made itself."""

    class Stage(models.TextChoices):
        DRY_RUN = "dry_run"
        AUTHOR = "author"
        MERGE = "merge"
        BRANCH = "branch"

    project = models.ForeignKey(Project, models.CASCADE, related_name="checks")
    tasks = models.ManyToManyField(Task, related_name="checks", blank=True)
    stage = models.CharField(max_length=10, choices=Stage)
    command = models.TextField()
    is_setup = models.BooleanField()
    commit = hash_field()
    tree = models.CharField(max_length=64, blank=True, db_index=True)
    passed = models.BooleanField()
    flaky = models.BooleanField(default=False, help_text="It failed, and later passed on the same tree.")
    output = models.TextField(blank=True)
    seconds = models.FloatField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{'set-up' if self.is_setup else 'check'} `{self.command}`"


class Review(models.Model):
    """A verdict on one exact commit. Without a run it is the operator's; `approved` is null until there is one."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="reviews")
    run = models.OneToOneField(Run, models.PROTECT, null=True, blank=True, related_name="review")
    reviewer = models.CharField(max_length=200)
    commit = hash_field()
    open = models.BooleanField(default=False, help_text="Its run has yet to be acted on.")
    approved = models.BooleanField(null=True)
    notes = models.TextField(blank=True)
    base_commit = hash_field()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["task"], condition=Q(open=True), name="one_open_review_per_task")
        ]

    def __str__(self) -> str:
        return f"review of task {self.task_id} by {self.reviewer}"


class DryRun(models.Model):
    """Whether a project's worktree, set-up and checks work, found out before any money is spent."""

    class Status(models.TextChoices):
        PENDING = "pending"
        PASSED = "passed"
        FAILED = "failed"

    project = models.OneToOneField(Project, models.CASCADE, related_name="dry_run")
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    report = models.TextField(blank=True)
    requested_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"dry run of {self.project}"
