from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVectorField
from django.db import models
from django.db.models import Func, Q, Value
from django.db.models.functions import Lower
from django.utils import timezone

from agents.models.team import Agent, Project

# PostgreSQL would take `auth/login.py` for one word.
WORDS_SQL = "to_tsvector('english', translate(left(%(expressions)s, 20000), '/._-<>', '      '))"


class Memory(models.Model):
    """One note of the vault. It is for its agent, in its project; a blank name means all of them."""

    class Kind(models.TextChoices):
        LESSON = "lesson"
        STRATEGY = "strategy"
        FACT = "fact"
        PREFERENCE = "preference"
        DECISION = "decision"
        MISSION = "mission", "Mission history"

    kind = models.CharField(max_length=20, choices=Kind, default=Kind.FACT)
    title = models.TextField()
    body = models.TextField()
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, blank=True, related_name="memories")
    project = models.ForeignKey(Project, models.SET_NULL, null=True, blank=True, related_name="memories")
    agent_name = models.TextField(blank=True, help_text="With no such agent, nobody recalls the note.")
    project_name = models.TextField(blank=True, help_text="With no such project, nobody recalls the note.")
    author = models.TextField(blank=True, help_text="Blank for the operator.")
    created_at = models.DateTimeField(default=timezone.now)
    key = models.CharField(max_length=200, blank=True, help_text="What it records, such as `mission:12`.")
    edited = models.BooleanField(default=False, help_text="The operator has changed it.")
    by_hand = models.BooleanField(default=False, help_text="It first appeared as a file, and names no author.")
    fingerprint = models.CharField(max_length=64, db_index=True)
    words = models.GeneratedField(
        expression=Func(
            "title", Value(" "), "body", template=WORDS_SQL, arg_joiner=" || ", output_field=SearchVectorField()
        ),
        output_field=SearchVectorField(),
        db_persist=True,
    )

    path = models.TextField(unique=True, help_text="Its file, within the vault.")
    markdown = models.TextField(default="", help_text="The whole file, with any properties of the operator's own.")
    digest = models.CharField(max_length=64, blank=True, help_text="Of the file as last seen; blank before it exists.")
    draft_digest = models.CharField(max_length=64, blank=True, default="", help_text="Of a write that is under way.")
    stamp = models.CharField(max_length=100, blank=True, help_text="Changes whenever the file may have.")
    pending = models.BooleanField(default=True, help_text="The vault has yet to get this version.")
    forgotten = models.BooleanField(default=False, help_text="The row stays until its file is gone.")

    class Meta:
        verbose_name_plural = "memories"
        constraints = [models.UniqueConstraint(fields=["key"], condition=~Q(key=""), name="one_memory_per_key")]
        indexes = [
            GinIndex(fields=["words"], name="memory_by_word", fastupdate=False),
            models.Index(Lower("path"), name="memory_by_path"),
            models.Index(fields=["created_at"], name="memory_by_age"),
            models.Index(fields=["id"], condition=Q(kind="preference"), name="preferences"),
            models.Index(fields=["id"], condition=Q(pending=True), name="pending_memories"),
        ]

    def __str__(self) -> str:
        return f"“{self.title}”"

    @property
    def event_ids(self) -> dict[str, int | None]:
        return {"agent_id": self.agent_id, "project_id": self.project_id}


class BrokenNote(models.Model):
    """A file or folder of the vault that cannot be read as it is."""

    path = models.TextField(unique=True)
    problem = models.TextField()

    def __str__(self) -> str:
        return self.path


class Vault(models.Model):
    """The one folder that the notes were last written to, and the host that has it."""

    root = models.TextField(blank=True)
    token = models.CharField(max_length=32, blank=True, help_text="Also in the folder, to tell it from an empty one.")
    host = models.CharField(max_length=64, blank=True)
    seen_at = models.DateTimeField(default=timezone.now)
    listing = models.CharField(max_length=64, blank=True, help_text="A digest of the files at the last full sync.")
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.root
