"""Work that does not land straight on the main branch."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils import timezone

from agents.models import Project
from missions.models.tasks import Task, hash_field


class Handover(models.Model):
    """A task's work on a branch of its own, perhaps with a pull request, for people to merge."""

    class Status(models.TextChoices):
        OPEN = "open"
        MERGED = "merged"
        CLOSED = "closed"

    task = models.ForeignKey(Task, models.CASCADE, related_name="handovers")
    status = models.CharField(max_length=10, choices=Status, default=Status.OPEN)
    branch = models.CharField(max_length=250)
    as_pull_request = models.BooleanField()
    number = models.PositiveIntegerField(null=True, blank=True)
    url = models.TextField(blank=True)

    outgoing = models.CharField(max_length=64, blank=True, help_text="Checked, and yet to be pushed and described.")
    outgoing_work = models.CharField(max_length=64, blank=True, help_text="The approved work that it was built from.")
    shared_work = models.CharField(
        max_length=64, blank=True, help_text="The last work that both the task and the branch had."
    )
    head = hash_field()
    searched_to = models.CharField(max_length=64, blank=True, help_text="Up to here the target lacks the work.")

    handled = ArrayField(models.TextField(), default=list, blank=True, help_text="Reviews and CI failures passed on.")
    answers = models.JSONField(default=dict, blank=True, help_text="GitHub's last answers, with their ETags.")
    problem = models.TextField(blank=True)
    look_at = models.DateTimeField(default=timezone.now)
    limited_until = models.DateTimeField(null=True, blank=True, help_text="When GitHub's rate limit ends.")
    active_at = models.DateTimeField(default=timezone.now, help_text="The longer ago, the rarer the looks.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["look_at"], condition=Q(status="open"), name="handover_due")]
        constraints = [
            models.UniqueConstraint(fields=["task"], condition=Q(status="open"), name="one_open_handover_per_task")
        ]

    def __str__(self) -> str:
        return f"pull request {self.url}" if self.url else f"branch {self.branch}"


class Integration(models.Model):
    """How a project's integration branch stands to its main one."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="integration")
    report = models.TextField(blank=True)
    promoting = models.CharField(max_length=64, blank=True, help_text="The commit that is on its way there.")
    promoted = hash_field()
    promotion_report = models.TextField(blank=True)
    look_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"the integration branch of {self.project}"
