from decimal import Decimal

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from agents.models.money import Allowance, money_field
from agents.models.team import Agent, Project, Provider
from missioncontrol.actor import Actor


class Lease(models.Model):
    """A worker's claim on the work called `name`. Once the row is gone, that worker's writes are refused."""

    id = models.UUIDField(primary_key=True)
    name = models.CharField(max_length=100, unique=True)
    host = models.CharField(max_length=100)
    pid = models.IntegerField()
    process_started = models.FloatField()
    expires_at = models.DateTimeField()
    pausable = models.BooleanField()
    stop_reason = models.CharField(max_length=20, blank=True)

    def __str__(self) -> str:
        return self.name


class Run(models.Model):
    class Kind(models.TextChoices):
        EXECUTION = "execution"
        REVIEW = "review"
        THINK = "think"
        CHAT = "chat"
        VOICE = "voice"
        SUMMARY = "summary"

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CRASHED = "crashed"
        CANCELLED = "cancelled"

    class Ending(models.TextChoices):
        """Why it ended. Each has one bounded response."""

        FINISHED = "finished"
        ERROR = "error"
        RATE_LIMIT = "rate_limit"
        CONFIGURATION = "configuration"
        CAP = "cap"
        STUCK = "stuck"
        INTERRUPTED = "interrupted"
        CANCELLED = "cancelled"
        CRASHED = "crashed"

    LIVE = (Status.QUEUED, Status.RUNNING)

    kind = models.CharField(max_length=20, choices=Kind)
    subject = models.CharField(max_length=100, db_index=True, help_text="What it works on, such as `task:12`.")
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="runs", db_index=False)
    project = models.ForeignKey(Project, models.PROTECT, null=True, blank=True, related_name="runs")
    provider = models.ForeignKey(Provider, models.SET_NULL, null=True, blank=True, related_name="runs")
    model = models.CharField(max_length=200, blank=True)
    status = models.CharField(max_length=20, choices=Status, default=Status.QUEUED)
    ending = models.CharField(max_length=20, choices=Ending, blank=True)
    error = models.TextField(blank=True)
    conclusion = models.JSONField(default=dict, blank=True, help_text="The call that ended it: `tool` and arguments.")
    halt = models.JSONField(default=dict, blank=True, editable=False, help_text="Why the gateway stopped it.")
    lease_id = models.UUIDField(null=True, blank=True)
    budget_ids = ArrayField(models.BigIntegerField())
    allowance = models.ForeignKey(Allowance, models.PROTECT, related_name="+", db_index=False)
    cost_usd = money_field(default=Decimal(0))
    unpriced = models.BooleanField(default=False)
    input_tokens = models.BigIntegerField(default=0)
    cache_read_tokens = models.BigIntegerField(default=0)
    cache_write_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["subject"], condition=Q(status__in=["queued", "running"]), name="one_live_run_per_subject"
            )
        ]
        indexes = [models.Index(fields=["agent", "id"], name="run_by_agent")]

    def __str__(self) -> str:
        return f"run {self.pk}"

    @property
    def actor(self) -> Actor:
        return self.agent.as_actor(self.pk)

    @property
    def task_id(self) -> int | None:
        kind, _, number = self.subject.partition(":")
        return int(number) if kind == "task" else None

    @property
    def event_ids(self) -> dict[str, int | None]:
        return {"run_id": self.pk, "agent_id": self.agent_id, "project_id": self.project_id, "task_id": self.task_id}

    @property
    def duration_seconds(self) -> float | None:
        if self.started_at and self.finished_at:
            return round((self.finished_at - self.started_at).total_seconds(), 3)
        return None


class Packet(models.Model):
    """Exactly what a run was started with, or went on with after compaction."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="packets")
    system = models.TextField()
    turns = models.JSONField(help_text="A list of `role` and `text`.")
    tools = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"packet {self.pk}"


class TranscriptEntry(models.Model):
    """A step of a run. Streamed text is stored in pieces, whose ids rise in the order they were written."""

    class Kind(models.TextChoices):
        TEXT = "text"
        REASONING = "reasoning"
        OUTPUT = "output"
        TOOL_CALL = "tool_call"
        TOOL_RESULT = "tool_result"
        GUIDANCE = "guidance"
        NOTE = "note"

    STREAMED = (Kind.TEXT, Kind.REASONING, Kind.OUTPUT)

    run = models.ForeignKey(Run, models.CASCADE, related_name="entries", db_index=False)
    kind = models.CharField(max_length=20, choices=Kind)
    text = models.TextField()
    tool = models.CharField(max_length=100, blank=True)
    failed = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "transcript entries"
        indexes = [models.Index(fields=["run", "id"], name="entry_by_run")]

    def __str__(self) -> str:
        return f"{self.kind} of run {self.run_id}"


class Charge(models.Model):
    """The ledger: one row for each model call. It holds the worst case until the call's usage is known."""

    class State(models.TextChoices):
        RESERVED = "reserved"
        SETTLED = "settled"
        RELEASED = "released"
        ASSUMED = "assumed", "Assumed, as no usage was reported"

    run = models.ForeignKey(Run, models.PROTECT, related_name="charges")
    state = models.CharField(max_length=10, choices=State, default=State.RESERVED)
    usd = money_field()
    tokens = models.BigIntegerField(help_text="What counts towards token caps: all but cache reads.")
    max_output = models.IntegerField()
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["run"], condition=Q(state="reserved"), name="open_charges")]

    def __str__(self) -> str:
        return f"charge {self.pk}"


class Guidance(models.Model):
    """Something said to whoever works on `subject`. A live run hears it at its next step, a later one at its start."""

    subject = models.CharField(max_length=100, db_index=True)
    author = models.CharField(max_length=200)
    text = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "guidance"

    def __str__(self) -> str:
        return f"guidance for {self.subject}"


class RecoveryCase(models.Model):
    """What a failed or crashed run left behind. Further failures on the same subject update the open case."""

    class Status(models.TextChoices):
        OPEN = "open"
        ACKNOWLEDGED = "acknowledged"
        RESOLVED = "resolved"

    subject = models.CharField(max_length=100, db_index=True)
    run = models.ForeignKey(Run, models.PROTECT, related_name="cases")
    status = models.CharField(max_length=20, choices=Status, default=Status.OPEN)
    partial_output = models.TextField(blank=True)
    partial_files = ArrayField(models.TextField(), default=list, blank=True, help_text="Changed, maybe half-way.")
    snapshot = models.CharField(max_length=64, blank=True)
    resolution = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["subject"], condition=Q(status="open"), name="one_open_case_per_subject")
        ]

    def __str__(self) -> str:
        return f"recovery case {self.pk}"
