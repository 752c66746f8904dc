from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from agents.models import AdminRequest, Agent, RecoveryCase, Run, Session
from chat.models.conversations import Conversation, Message


class RoutingDecision(models.Model):
    """Whether a message goes to one agent, and why. A later decision about the same agent overrides an earlier one."""

    message = models.ForeignKey(Message, models.CASCADE, related_name="decisions")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    delivered = models.BooleanField()
    rule = models.CharField(max_length=30)
    reason = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"routing decision {self.pk}"


class Delivery(models.Model):
    """A message, queued for one session."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        COMPLETED = "completed"
        FAILED = "failed"
        CANCELLED = "cancelled"
        ACKNOWLEDGED = "acknowledged", "Acknowledged by an outside agent"

    PENDING = (Status.QUEUED, Status.RUNNING)

    message = models.ForeignKey(Message, models.CASCADE, related_name="deliveries")
    decision = models.OneToOneField(RoutingDecision, models.CASCADE, related_name="delivery")
    session = models.ForeignKey(Session, models.CASCADE, related_name="deliveries")
    status = models.CharField(max_length=20, choices=Status, default=Status.QUEUED)
    for_operator = models.BooleanField(help_text="The operator waits for it, so stopping all agents does not hold it.")
    outside = models.BooleanField(default=False, help_text="Its agent fetches it, and is not run.")
    gate = models.CharField(max_length=30, blank=True)
    why_waiting = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [
            models.Index(
                fields=["session", "id"], condition=Q(status__in=["queued", "running"]), name="pending_deliveries"
            )
        ]

    def __str__(self) -> str:
        return f"delivery {self.pk}"

    @staticmethod
    def subject_of(delivery_id: int) -> str:
        """The name of a delivery's lease and recovery case."""
        return f"delivery:{delivery_id}"

    @property
    def subject(self) -> str:
        return self.subject_of(self.pk)


class Turn(models.Model):
    """One run that answers a delivery. Its packet is its run's."""

    class Status(models.TextChoices):
        RUNNING = "running"
        COMPLETED = "completed"
        STOPPED = "stopped", "Stopped by the operator"
        INTERRUPTED = "interrupted", "Interrupted, to be taken again"
        FAILED = "failed"
        CRASHED = "crashed"

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="turns", db_index=False)
    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="turns")
    session = models.ForeignKey(Session, models.CASCADE, related_name="turns")
    run = models.OneToOneField(Run, models.PROTECT, related_name="turn")
    status = models.CharField(max_length=20, choices=Status, default=Status.RUNNING)
    error = models.TextField(blank=True)
    reply = models.OneToOneField(Message, models.SET_NULL, null=True, blank=True, related_name="turn")
    case = models.ForeignKey(RecoveryCase, models.SET_NULL, null=True, blank=True, related_name="turns")
    last_seq = models.BigIntegerField(null=True, blank=True, help_text="Where its stream ended; null while it runs.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["session"], condition=Q(status="running"), name="one_live_turn_per_session"
            ),
            models.UniqueConstraint(
                fields=["delivery"], condition=Q(status="completed"), name="one_completed_turn_per_delivery"
            ),
        ]
        indexes = [models.Index(fields=["conversation", "last_seq"], name="turn_by_conversation")]

    def __str__(self) -> str:
        return f"turn {self.pk}"


class Action(models.Model):
    """A card on a reply: something that the agent did or tried, with a tool or a block."""

    class Status(models.TextChoices):
        CREATED = "created"
        PENDING = "pending"
        REFUSED = "refused"

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="actions")
    operation = models.CharField(max_length=60, blank=True)
    arguments = models.JSONField(default=dict, blank=True)
    status = models.CharField(max_length=10, choices=Status)
    detail = models.TextField(help_text="What happened, or why it was refused.")
    gate = models.CharField(max_length=40, blank=True)
    row_model = models.CharField(max_length=100, blank=True, help_text="What was made, such as `missions.task`.")
    row_id = models.BigIntegerField(null=True, blank=True)
    admin_request = models.ForeignKey(AdminRequest, models.SET_NULL, null=True, blank=True, related_name="actions")

    def __str__(self) -> str:
        return f"action {self.pk}"


class Roundtable(models.Model):
    """The order of speaking. Each speech is one more delivery of the `topic` message."""

    class Status(models.TextChoices):
        WAITING = "waiting", "Waiting for its topic"
        RUNNING = "running"
        FINISHED = "finished"
        STOPPED = "stopped"

    conversation = models.OneToOneField(Conversation, models.CASCADE, related_name="roundtable")
    status = models.CharField(max_length=10, choices=Status, default=Status.WAITING)
    speakers = ArrayField(models.BigIntegerField(), help_text="Ids of agents, in their order.")
    chair = models.ForeignKey(Agent, models.SET_NULL, null=True, blank=True, related_name="+")
    rounds = models.PositiveSmallIntegerField()
    speeches = models.PositiveIntegerField(default=0, help_text="How many have been called for.")
    topic = models.ForeignKey(Message, models.SET_NULL, null=True, blank=True, related_name="+")
    floor = models.OneToOneField(Delivery, models.SET_NULL, null=True, blank=True, related_name="+")
    summary = models.ForeignKey(Message, models.SET_NULL, null=True, blank=True, related_name="+")

    def __str__(self) -> str:
        return f"roundtable {self.conversation_id}"
