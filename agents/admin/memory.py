from django.contrib import admin

from agents.memory.notes import forget_memory
from agents.models import BrokenNote, Memory, Vault
from missioncontrol.actor import OPERATOR
from missioncontrol.admin.records import Records, for_each
from missioncontrol.errors import Refused


@admin.register(Memory)
class Memories(Records):
    list_display = ["id", "created_at", "kind", "title", "agent_name", "project_name", "author", "pending"]
    list_filter = ["kind", "agent", "project"]
    search_fields = ["title", "body"]
    exclude = ["words", "fingerprint", "markdown", "digest", "draft_digest", "stamp"]
    actions = ["forget"]

    @for_each("Forget")
    def forget(self, memory: Memory, note: str) -> None:
        if memory.forgotten:
            raise Refused(f"The note {memory} is already forgotten.")
        forget_memory(memory.pk, by=OPERATOR)


@admin.register(BrokenNote)
class BrokenNotes(Records):
    list_display = ["path", "problem"]
    search_fields = ["path", "problem"]


@admin.register(Vault)
class Vaults(Records):
    list_display = ["id", "root", "host", "seen_at", "problem"]
    search_fields = ["root"]
