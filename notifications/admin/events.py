from django.contrib import admin

from missioncontrol.admin.records import Records, excerpt_column
from notifications.models import Event


@admin.register(Event)
class Events(Records):
    list_display = ["id", "created_at", "kind", excerpt_column("summary"), "actor", "project_id", "task_id"]
    list_filter = ["created_at", "kind"]
    search_fields = ["summary", "actor"]
