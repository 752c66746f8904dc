"""Where work comes from when nobody types it in: think cycles, routines and imported backlogs."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from agents.models import Agent, Allowance, Project, Run
from missions.models.missions import Mission
from missions.models.tasks import Task, hash_field


class Thought(models.Model):
    """One think cycle of an agent about a project or, with `mission`, the planning of that mission."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    OPEN = (Status.WAITING, Status.RUNNING)

    project = models.ForeignKey(Project, models.CASCADE, related_name="thoughts")
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, blank=True, related_name="thoughts")
    mission = models.OneToOneField(Mission, models.CASCADE, null=True, blank=True, related_name="planning")
    status = models.CharField(max_length=10, choices=Status, default=Status.WAITING, db_index=True)
    cause = models.TextField(help_text="Why it was started.")
    why_waiting = models.TextField(blank=True)
    summary = models.TextField(blank=True, help_text="The agent's last words, or why it failed.")
    run = models.OneToOneField(Run, models.SET_NULL, null=True, blank=True, related_name="thought")
    failures = models.PositiveIntegerField(default=0)
    allowance = models.ForeignKey(Allowance, models.PROTECT, related_name="+", db_index=False)
    seen_event_id = models.BigIntegerField(default=0)
    seen_tip = hash_field()
    checked_at = models.DateTimeField(default=timezone.now, help_text="When the schedule last looked for news.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["agent", "project"],
                condition=Q(status__in=["waiting", "running"], mission=None),
                name="one_open_cycle_per_agent_and_project",
            )
        ]

    def __str__(self) -> str:
        return f"thought {self.pk}"

    @property
    def subject(self) -> str:
        """The name of its runs, lease and recovery cases."""
        return self.mission.subject if self.mission else f"thought:{self.pk}"

    @property
    def event_ids(self) -> dict[str, int | None]:
        return {
            "project_id": self.project_id,
            "agent_id": self.agent_id,
            "mission_id": self.mission_id,
            "run_id": self.run_id,
        }


class Routine(models.Model):
    """An operation that is performed on a schedule."""

    name = models.CharField(max_length=300)
    cron = models.CharField(max_length=300, default="0 0 * * *", help_text="Five fields, in the operator's time zone.")
    operation = models.CharField(max_length=60)
    arguments = models.JSONField()
    enabled = models.BooleanField(default=True)
    due_after = models.DateTimeField(default=timezone.now, help_text="Due times up to this one are dealt with.")
    last_run_at = models.DateTimeField(null=True, blank=True)
    last_result = models.TextField(blank=True)
    last_model = models.CharField(max_length=100, blank=True, help_text="With `last_id`, the row that it last made.")
    last_id = models.BigIntegerField(null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"routine {self.pk} ({self.name})"

    @property
    def event_ids(self) -> dict[str, int | None]:
        return {"project_id": self.arguments.get("project")}


class BacklogItem(models.Model):
    """Remembers an imported item, however old or edited its task is by the next import."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=64)
    task = models.ForeignKey(Task, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_import_per_item")]

    def __str__(self) -> str:
        return f"the backlog item of task {self.task_id}"
