from django.contrib import admin

from missioncontrol.admin.records import Records, excerpt_column
from missions.models import Handover, Integration


@admin.register(Handover)
class Handovers(Records):
    list_display = ["id", "task", "status", "branch", "url", "look_at", excerpt_column("problem")]
    list_filter = ["status", "task__project"]
    search_fields = ["task__title", "branch", "url"]


@admin.register(Integration)
class Integrations(Records):
    list_display = ["id", "project", excerpt_column("report"), excerpt_column("promotion_report")]
    list_filter = ["project"]
    search_fields = ["project__name", "report"]
