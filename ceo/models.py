import secrets

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from agents.models import Run
from missioncontrol.crypto import EncryptedTextField


class Rewrite(models.Model):
    """A text, and the same in the CEO's voice if that could be had in time and kept to the facts."""

    class Intent(models.TextChoices):
        DIGEST = "digest"
        MORNING = "morning"
        EVENING = "evening"
        WEEKLY = "weekly"
        ALERT = "alert"
        PROPOSAL = "proposal"

    intent = models.CharField(max_length=10, choices=Intent)
    raw = models.TextField()
    text = models.TextField(blank=True)
    why_raw = models.TextField(blank=True, help_text="Why the raw text stands.")
    run = models.OneToOneField(Run, models.SET_NULL, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"rewrite {self.pk}"


class Briefing(models.Model):
    class Kind(models.TextChoices):
        MORNING = "morning"
        EVENING = "evening"
        WEEKLY = "weekly"

    kind = models.CharField(max_length=10, choices=Kind)
    text = models.TextField()
    rewrite = models.OneToOneField(Rewrite, models.SET_NULL, null=True, blank=True, related_name="briefing")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.kind} briefing {self.pk}"


class BriefingClock(models.Model):
    kind = models.CharField(max_length=10, choices=Briefing.Kind, primary_key=True)
    after = models.DateTimeField(help_text="The next briefing of this kind is the first that falls due after this.")
    last_date = models.DateField(null=True, blank=True, help_text="The local date on which the last one was due.")

    def __str__(self) -> str:
        return f"clock of the {self.kind} briefing"


class TelegramLink(models.Model):
    """The one row that holds the bot, whom it is paired with, and how far it has got."""

    token = EncryptedTextField(blank=True)
    bot_id = models.BigIntegerField(null=True, blank=True)
    bot_name = models.CharField(max_length=100, blank=True)
    user_id = models.BigIntegerField(null=True, blank=True)
    user_name = models.CharField(max_length=200, blank=True)
    chat_id = models.BigIntegerField(null=True, blank=True)
    code_digest = models.CharField(max_length=64, blank=True)
    code_expires_at = models.DateTimeField(null=True, blank=True)
    handled = ArrayField(models.BigIntegerField(), default=list, blank=True, help_text="Ids of the latest updates.")
    relayed = models.BigIntegerField(default=0, help_text="The id of the CEO's last reply that was passed on.")
    hold_until = models.DateTimeField(null=True, blank=True, help_text="Nothing is sent before this.")
    polling_problem = models.TextField(blank=True)
    sending_problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"@{self.bot_name}" if self.bot_name else "the Telegram bot"


class TelegramMessage(models.Model):
    """One message to the operator, stored before it is sent. A long text is several of these."""

    class Kind(models.TextChoices):
        ANSWER = "answer"
        ALERT = "alert"
        STORM = "storm", "Folded alerts"
        DIGEST = "digest"
        BRIEFING = "briefing"

    class Status(models.TextChoices):
        PENDING = "pending"
        SENDING = "sending"
        UNCERTAIN = "uncertain", "Uncertain, to be sent once more"
        SENT = "sent"
        DROPPED = "dropped"

    UNSENT = (Status.PENDING, Status.SENDING, Status.UNCERTAIN)

    kind = models.CharField(max_length=10, choices=Kind)
    text = models.TextField()
    entities = models.JSONField(default=list, blank=True)
    silent = models.BooleanField(default=False)
    event_ids = ArrayField(models.BigIntegerField(), default=list, blank=True, help_text="What it tells of.")
    task_id = models.BigIntegerField(null=True, blank=True, help_text="The task that a reply to it guides.")
    diff_commit = models.CharField(max_length=64, blank=True, help_text="Set if it is the task's diff, as a file.")
    subject = models.CharField(max_length=60, blank=True, help_text="What its buttons decide, such as `mission:3`.")
    state = models.CharField(max_length=100, blank=True, help_text="Its subject's state, which its buttons are for.")
    outcome = models.TextField(blank=True, help_text="Shown in place of its buttons.")
    rewrite = models.ForeignKey(Rewrite, models.SET_NULL, null=True, blank=True, related_name="messages")
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    not_before = models.DateTimeField(null=True, blank=True)
    doubted = models.BooleanField(default=False, help_text="One try may have arrived unconfirmed.")
    changed = models.BooleanField(default=False, help_text="Telegram may be showing an earlier version.")
    error = models.TextField(blank=True)
    message_id = models.BigIntegerField(null=True, blank=True, db_index=True, help_text="Telegram's id for it.")
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["id"], condition=Q(status__in=["pending", "sending", "uncertain"]), name="unsent_messages"
            ),
            models.Index(fields=["id"], condition=Q(status="sent", changed=True), name="messages_to_edit"),
            models.Index(fields=["subject"], condition=Q(outcome="") & ~Q(subject=""), name="open_messages"),
        ]

    def __str__(self) -> str:
        return f"Telegram message {self.pk}"


def new_button_key() -> str:
    return secrets.token_urlsafe(9)


class TelegramButton(models.Model):
    """Telegram is given only the key, so what a tap does is never up to the sender."""

    message = models.ForeignKey(TelegramMessage, models.CASCADE, related_name="buttons")
    key = models.CharField(max_length=20, unique=True, default=new_button_key)
    label = models.CharField(max_length=100)
    action = models.CharField(max_length=30)
    arguments = models.JSONField(default=dict)
    final = models.BooleanField(default=True, help_text="It settles its message.")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.label
