from django.db import models


class Event(models.Model):
    """Something that happened. It names its subjects by bare id, so it outlives them and points at no upper app."""

    kind = models.CharField(max_length=40)
    summary = models.TextField()
    actor = models.CharField(max_length=200)
    data = models.JSONField(default=dict, blank=True)
    project_id = models.BigIntegerField(null=True, blank=True)
    agent_id = models.BigIntegerField(null=True, blank=True)
    mission_id = models.BigIntegerField(null=True, blank=True)
    task_id = models.BigIntegerField(null=True, blank=True)
    run_id = models.BigIntegerField(null=True, blank=True)
    dedup_key = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["dedup_key"], condition=~models.Q(dedup_key=""), name="one_event_per_key")
        ]
        indexes = [
            models.Index(fields=[field, "id"], name=f"event_by_{field}")
            for field in ("kind", "project_id", "agent_id", "mission_id", "task_id")
        ]

    def __str__(self) -> str:
        return self.summary


class Recipient(models.Model):
    """The operator, while there is a way to reach them. Without this row nothing enters the outbox."""

    tiers = models.JSONField(default=dict, blank=True, help_text="The tiers that differ from the usual, by kind.")
    muted = models.BooleanField(default=False)
    muted_until = models.DateTimeField(null=True, blank=True, help_text="When muting ends by itself.")

    def __str__(self) -> str:
        return "the operator"


class Notice(models.Model):
    """The outbox: an event that the operator has yet to be told of. It goes in the transaction that words a message."""

    event = models.OneToOneField(Event, models.CASCADE, primary_key=True, related_name="notice")
    tier = models.CharField(max_length=10)

    def __str__(self) -> str:
        return f"notice of event {self.pk}"
