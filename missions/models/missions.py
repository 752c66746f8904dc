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

    project = models.ForeignKey(Project, models.PROTECT, related_name="missions")
    title = models.CharField(max_length=300)
    description = models.TextField(blank=True)
    proposer = models.ForeignKey(Agent, models.SET_NULL, null=True, blank=True, related_name="proposals")
    status = models.CharField(max_length=20, choices=Status, default=Status.PROPOSED, db_index=True)
    budget = models.OneToOneField(Budget, models.PROTECT, related_name="+")
    allowance = models.ForeignKey(Allowance, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"mission {self.pk} ({self.title})"

    @property
    def event_ids(self) -> dict[str, int | None]:
        return {"mission_id": self.pk, "project_id": self.project_id}
