from django.contrib import admin

from missioncontrol.admin.records import Records
from notifications.models import Notice, Recipient


@admin.register(Notice)
class Notices(Records):
    list_display = ["event", "tier"]
    list_filter = ["tier"]
    search_fields = ["event__summary"]


@admin.register(Recipient)
class Recipients(Records):
    list_display = ["id", "muted", "muted_until", "tiers"]
    search_fields = ["tiers"]
