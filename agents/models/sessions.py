from django.db import models

from agents.models.team import Agent


class Session(models.Model):
    """An agent's continuing context in one conversation or task."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="sessions")
    subject = models.CharField(max_length=100, help_text="What it is about, such as `conversation:3` or `task:12`.")
    summary = models.TextField(blank=True, help_text="The agent's own notes, which stand in for older messages.")
    summarized_until = models.BigIntegerField(default=0, help_text="The id of the last message in the summary.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["subject", "agent"], name="one_session_per_agent_and_subject")]

    def __str__(self) -> str:
        return f"session {self.pk}"

    @property
    def run_subject(self) -> str:
        """The subject of its runs, and of the guidance that they are given."""
        return f"session:{self.pk}"
