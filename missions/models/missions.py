from decimal import Decimal

from django.contrib.postgres.fields import ArrayField
from django.db import models

from agents.models import Agent, Allowance, Budget, Project


class Mission(models.Model):
    class Status(models.TextChoices):
        PROPOSED = "proposed"
        APPROVED = "approved"
        RUNNING = "running"
        COMPLETED = "completed"
        FAILED = "failed"
        REJECTED = "rejected"
        CANCELLED = "cancelled"

    UNDER_WAY = (Status.APPROVED, Status.RUNNING)
    OPEN = (Status.PROPOSED, *UNDER_WAY)
    ENDED = (Status.COMPLETED, Status.REJECTED, Status.CANCELLED)  # A failed mission can still be resumed.

    project = models.ForeignKey(Project, models.PROTECT, related_name="missions")
    title = models.CharField(max_length=300)
    title_key = models.TextField(default="", editable=False)
    description = models.TextField(blank=True)
    proposer = models.ForeignKey(Agent, models.SET_NULL, null=True, blank=True, related_name="proposals")
    created_by = models.CharField(max_length=200, default="")
    status = models.CharField(max_length=20, choices=Status, default=Status.PROPOSED, db_index=True)
    why_waiting = models.TextField(blank=True, help_text="Its own reason. Once it runs, its tasks have theirs.")
    note = models.TextField(blank=True, help_text="What was said when it was approved, rejected or cancelled.")
    plan_note = models.TextField(blank=True, help_text="Who planned it, or why nobody did.")
    unattended = models.BooleanField(default=False, help_text="A policy or an agent approved it, not the operator.")
    budget = models.OneToOneField(Budget, models.PROTECT, related_name="+")
    allowance = models.ForeignKey(Allowance, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [models.Index(fields=["project", "title_key"], name="mission_by_title_key")]

    def __str__(self) -> str:
        return f"mission {self.pk} ({self.title})"

    @property
    def subject(self) -> str:
        """The name of its planning runs and their lease."""
        return f"mission:{self.pk}"

    @property
    def event_ids(self) -> dict[str, int | None]:
        return {"mission_id": self.pk, "project_id": self.project_id}

    @property
    def cost_usd(self) -> Decimal:
        return self.budget.usd_spent


class Step(models.Model):
    """A part of a mission's plan. Approval makes a task of it."""

    mission = models.ForeignKey(Mission, models.CASCADE, related_name="steps", db_index=False)
    number = models.PositiveIntegerField(help_text="From 1.")
    title = models.CharField(max_length=300)
    description = models.TextField(blank=True)
    details = models.JSONField(default=dict, blank=True, help_text="The other fields that its task gets.")
    depends_on = ArrayField(models.PositiveIntegerField(), default=list, blank=True, help_text="Step numbers.")
    task = models.OneToOneField("Task", models.SET_NULL, null=True, blank=True, related_name="step")

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["mission", "number"], name="one_step_per_number")]

    def __str__(self) -> str:
        return f"step {self.number} ({self.title})"


class Autonomy(models.Model):
    """How many more of a project's missions may be approved before the operator has to approve one."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    allowance = models.OneToOneField(Allowance, models.PROTECT, related_name="+")

    class Meta:
        verbose_name_plural = "autonomies"

    def __str__(self) -> str:
        return str(self.allowance)
