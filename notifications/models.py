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
