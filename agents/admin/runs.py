from django.contrib import admin

from agents.models import Charge, Guidance, Host, Lease, Packet, RecoveryCase, Run, TranscriptEntry
from agents.runs.recovery import close_case
from agents.runs.transcript import read_steps
from missioncontrol import limits
from missioncontrol.actor import OPERATOR
from missioncontrol.admin.records import Latest, Records, excerpt_column, for_each, money_column

SHOWN_TRANSCRIPT = 200_000


class LatestCharges(Latest):
    model = Charge
    verbose_name_plural = "latest charges"
    fields = ["created_at", "state", money_column("usd", "cost"), "tokens"]


class LatestPackets(Latest):
    model = Packet
    fields = ["created_at", excerpt_column("system")]


@admin.register(Run)
class Runs(Records):
    list_display = [
        "id",
        "created_at",
        "kind",
        "subject",
        "agent",
        "status",
        "ending",
        money_column("cost_usd", "cost"),
    ]
    list_filter = ["status", "kind", "ending", "created_at", "agent", "project"]
    search_fields = ["subject", "error", "model"]
    readonly_fields = ["transcript"]
    inlines = [LatestPackets, LatestCharges]

    def transcript(self, run: Run) -> str:
        steps = (f"[{step.tool or step.kind}] {step.text}" for step in read_steps(run.pk))
        return limits.cut("\n".join(steps), SHOWN_TRANSCRIPT)


@admin.register(Packet)
class Packets(Records):
    list_display = ["id", "created_at", "run", excerpt_column("system")]
    list_filter = ["created_at", "run__kind"]
    search_fields = ["run__subject__exact"]
    search_help_text = "An id, or a run's subject such as task:12."


@admin.register(TranscriptEntry)
class TranscriptEntries(Records):
    list_display = ["id", "created_at", "run", "kind", "tool", "failed", excerpt_column("text")]
    list_filter = ["kind", "failed"]
    search_fields = ["text", "tool"]


@admin.register(Guidance)
class AllGuidance(Records):
    list_display = ["id", "created_at", "subject", "author", excerpt_column("text")]
    list_filter = ["created_at"]
    search_fields = ["subject", "text"]


@admin.register(Host)
class Hosts(Records):
    list_display = ["name", "key", "main", "seen_at", excerpt_column("shortage")]
    list_filter = ["main"]
    search_fields = ["name", "key"]


@admin.register(Lease)
class Leases(Records):
    list_display = ["name", "host", "pid", "expires_at", "stop_reason"]
    list_filter = ["host"]
    search_fields = ["name"]


@admin.register(RecoveryCase)
class RecoveryCases(Records):
    list_display = ["id", "created_at", "subject", "run", "status", excerpt_column("resolution")]
    list_filter = ["status", "created_at"]
    search_fields = ["subject", "run__error"]
    actions = ["acknowledge"]

    @for_each("Acknowledge")
    def acknowledge(self, case: RecoveryCase, note: str) -> None:
        close_case(case.pk, RecoveryCase.Status.ACKNOWLEDGED, note, by=OPERATOR)
