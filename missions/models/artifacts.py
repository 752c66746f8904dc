from django.db import models

from agents.models import Project, Run
from missions.models.tasks import Task


class Content(models.Model):
    """Bytes that are stored once, however many artifacts hold them."""

    sha256 = models.CharField(max_length=64, primary_key=True)
    data = models.BinaryField()
    size = models.PositiveIntegerField()
    is_text = models.BooleanField()

    def __str__(self) -> str:
        return self.sha256


class Artifact(models.Model):
    """Content with a type and an origin. It never changes."""

    class Type(models.TextChoices):
        REPORT = "report"
        LOG = "log"
        DIFF = "diff"
        FILE = "file"

    title = models.CharField(max_length=300)
    type = models.CharField(max_length=10, choices=Type)
    content = models.ForeignKey(Content, models.PROTECT, related_name="artifacts")
    project = models.ForeignKey(Project, models.PROTECT, null=True, blank=True, related_name="artifacts")
    created_by = models.CharField(max_length=200)
    run = models.ForeignKey(Run, models.SET_NULL, null=True, blank=True, related_name="artifacts")
    result_of = models.OneToOneField(Task, models.SET_NULL, null=True, blank=True, related_name="result")
    evidence_for = models.ManyToManyField(Task, blank=True, related_name="evidence")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"artifact {self.pk} ({self.title})"

    @property
    def event_ids(self) -> dict[str, int | None]:
        return {"project_id": self.project_id, "run_id": self.run_id}

    @property
    def text(self) -> str:
        content = self.content
        return bytes(content.data).decode() if content.is_text else f"({content.size:,} bytes that are not text)"
