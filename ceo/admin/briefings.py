from django.contrib import admin

from ceo.models import Briefing, BriefingClock, Rewrite
from missioncontrol.admin.records import Records, excerpt_column


@admin.register(Briefing)
class Briefings(Records):
    list_display = ["id", "created_at", "kind", excerpt_column("text")]
    list_filter = ["kind", "created_at"]
    search_fields = ["text"]


@admin.register(BriefingClock)
class BriefingClocks(Records):
    list_display = ["kind", "after"]
    search_fields = ["kind"]


@admin.register(Rewrite)
class Rewrites(Records):
    list_display = ["id", "created_at", "intent", excerpt_column("raw"), excerpt_column("why_raw")]
    list_filter = ["created_at"]
    search_fields = ["raw", "text"]
