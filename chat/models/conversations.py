from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from agents.models import Agent, Allowance, Project, Run, Session
from missioncontrol.database import substring_index
from missions.models import Task


class Conversation(models.Model):
    class Kind(models.TextChoices):
        BRIEFING = "briefing"
        TASK = "task", "Task chat"
        CHANNEL = "channel"
        ROUNDTABLE = "roundtable"

    kind = models.CharField(max_length=20, choices=Kind)
    title = models.CharField(max_length=300)
    project = models.ForeignKey(Project, models.SET_NULL, null=True, blank=True, related_name="conversations")
    task = models.ForeignKey(Task, models.SET_NULL, null=True, blank=True, related_name="conversations")
    key = models.CharField(max_length=200, blank=True, help_text="Set where opening it again must find the same one.")
    created_at = models.DateTimeField(auto_now_add=True)
    active_at = models.DateTimeField(auto_now_add=True, db_index=True, help_text="When the last message was posted.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key"], condition=~Q(key=""), name="one_conversation_per_key")]

    def __str__(self) -> str:
        return f"conversation {self.pk} ({self.title})"

    @property
    def subject(self) -> str:
        return f"conversation:{self.pk}"

    @property
    def is_direct(self) -> bool:
        """Between the operator and one agent."""
        return self.kind in (self.Kind.BRIEFING, self.Kind.TASK)

    @property
    def event_ids(self) -> dict[str, int | None]:
        return {"project_id": self.project_id, "task_id": self.task_id}


class Membership(models.Model):
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="memberships", db_index=False)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="memberships")
    session = models.OneToOneField(Session, models.CASCADE, related_name="membership")
    outside = models.BooleanField(default=False, help_text="It fetches its deliveries itself, and is never run.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["conversation", "agent"], name="one_membership_per_agent")]

    def __str__(self) -> str:
        return f"{self.agent} in conversation {self.conversation_id}"


class Thread(models.Model):
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="threads")
    title = models.CharField(max_length=300)
    opener = models.ForeignKey(Agent, models.SET_NULL, null=True, blank=True, related_name="+")
    expected_responder = models.ForeignKey(Agent, models.SET_NULL, null=True, blank=True, related_name="+")
    closed = models.BooleanField(default=False)
    resolution = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"thread {self.pk}"


class Message(models.Model):
    class Intent(models.TextChoices):
        REQUEST = "request"
        HANDOFF = "handoff"
        RESPONSE = "response"
        NOTE = "note"

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages", db_index=False)
    thread = models.ForeignKey(Thread, models.SET_NULL, null=True, blank=True, related_name="messages")
    reply_to = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="replies")
    author = models.CharField(max_length=200)
    author_kind = models.CharField(max_length=10, help_text="`operator`, `agent` or `system`.")
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, blank=True, related_name="messages")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, blank=True, related_name="messages")
    text = models.TextField(blank=True)
    partial = models.BooleanField(default=False, help_text="The turn that wrote it did not finish.")
    intent = models.CharField(max_length=10, choices=Intent)
    targets = ArrayField(models.BigIntegerField(), default=list, blank=True, help_text="Ids of agents.")
    expects_reply = models.BooleanField(default=False)
    think = models.BooleanField(default=False)
    artifacts = models.ManyToManyField("missions.Artifact", blank=True, related_name="messages")
    tasks = models.ManyToManyField(Task, blank=True, related_name="source_messages", help_text="That it led to.")
    accepted = models.BooleanField(default=False, help_text="Accepted as a decision, which is in the vault.")
    allowance = models.ForeignKey(Allowance, models.PROTECT, related_name="+", db_index=False)
    key = models.CharField(max_length=200, blank=True, help_text="The sender's; sending it again posts nothing.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["conversation", "agent", "key"],
                condition=~Q(key=""),
                nulls_distinct=False,
                name="one_message_per_key",
            )
        ]
        indexes = [
            models.Index(fields=["conversation", "id"], name="message_by_conversation"),
            substring_index("text", "message_by_text"),
        ]

    def __str__(self) -> str:
        return f"message {self.pk}"

    @property
    def by_operator(self) -> bool:
        return self.author_kind == "operator"
