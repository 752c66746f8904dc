from django.db import models

from agents.models import Project


class BundlePart(models.Model):
    """A piece of a git bundle, which carries a commit that the project's remote does not have to other hosts."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    commit = models.CharField(max_length=64)
    base = models.CharField(max_length=64, blank=True, help_text="The commit of the remote that it builds on.")
    ref = models.CharField(max_length=200, help_text="Where its own host keeps it.")
    number = models.PositiveIntegerField()
    data = models.BinaryField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "commit", "number"], name="one_bundle_per_commit")]

    def __str__(self) -> str:
        return f"part {self.number} of the bundle of {self.commit[:10]}"
