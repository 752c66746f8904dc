from django.contrib import admin

from missioncontrol.admin.records import Records, excerpt_column
from missions.admin.tasks import LatestTasks
from missions.models import Attempt, BundlePart, Check, Merge, Review


@admin.register(Attempt)
class Attempts(Records):
    list_display = ["id", "task", "number", "run", "open", "commit"]
    list_filter = ["open", "task__project"]
    search_fields = ["task__title", "commit__startswith"]


@admin.register(BundlePart)
class BundleParts(Records):
    list_display = ["id", "created_at", "project", "ref", "commit", "number"]
    list_filter = ["project"]
    search_fields = ["ref", "commit__startswith"]


@admin.register(Check)
class Checks(Records):
    list_display = ["id", "created_at", "project", "stage", excerpt_column("command"), "passed", "seconds"]
    list_filter = ["passed", "stage", "is_setup", "project", "created_at"]
    search_fields = ["command", "output", "commit__startswith"]


@admin.register(Review)
class Reviews(Records):
    list_display = ["id", "created_at", "task", "reviewer", "approved", excerpt_column("notes")]
    list_filter = ["approved", "task__project", "created_at"]
    search_fields = ["task__title", "reviewer", "notes"]


@admin.register(Merge)
class Merges(Records):
    list_display = ["id", "created_at", "project", "status", "new_tip"]
    list_filter = ["status", "project", "created_at"]
    search_fields = ["new_tip__startswith", "old_tip__startswith"]
    inlines = [LatestTasks]
