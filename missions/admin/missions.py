from django.contrib import admin

from missioncontrol.admin.records import Records, money_column
from missions.admin.tasks import LatestTasks
from missions.models import Mission


@admin.register(Mission)
class Missions(Records):
    list_display = ["id", "title", "project", "status", "proposer", money_column("budget.usd_spent", "cost")]
    list_display_links = ["id", "title"]
    list_select_related = ["budget"]
    list_filter = ["status", "project", "created_at"]
    search_fields = ["title", "description"]
    inlines = [LatestTasks]
