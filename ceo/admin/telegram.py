from django.contrib import admin

from ceo.models import TelegramButton, TelegramLink, TelegramMessage
from missioncontrol.admin.records import Records, excerpt_column


@admin.register(TelegramLink)
class Links(Records):
    list_display = ["id", "bot_name", "user_name", "polling_problem", "sending_problem"]
    search_fields = ["bot_name", "user_name"]
    exclude = ["token", "code_digest"]


@admin.register(TelegramMessage)
class Messages(Records):
    list_display = ["id", "created_at", "kind", "status", excerpt_column("text"), "error"]
    list_filter = ["status", "kind", "created_at"]
    search_fields = ["text", "subject"]


@admin.register(TelegramButton)
class Buttons(Records):
    list_display = ["id", "message", "label", "action"]
    search_fields = ["label", "action"]
