from django.db import models

from agents.models.runs import Run
from agents.models.team import Agent


class Policy(models.Model):
    """The values that the operator has set in one group of settings; `agents.policies` gives them their shape."""

    name = models.CharField(max_length=60, unique=True)
    values = models.JSONField(default=dict)

    class Meta:
        verbose_name_plural = "policies"

    def __str__(self) -> str:
        return self.name


class ApiToken(models.Model):
    """A lasting token, of which only a digest is kept. Without an agent it is the operator's."""

    name = models.CharField(max_length=100, blank=True)
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, blank=True, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name or f"token {self.pk}"


class AdminRequest(models.Model):
    """An operation that an agent may only ask for, with the exact arguments that approval will use."""

    class Status(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        REJECTED = "rejected"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="admin_requests")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, blank=True, related_name="admin_requests")
    operation = models.CharField(max_length=60)
    arguments = models.JSONField()
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING, db_index=True)
    note = models.TextField(blank=True)
    result = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"admin request {self.pk}"

    @property
    def event_ids(self) -> dict[str, int | None]:
        return {"agent_id": self.agent_id, "run_id": self.run_id}
