from django.contrib import admin

from agents.models import Allowance, Budget, Charge
from agents.money.allowances import refill
from missioncontrol.actor import OPERATOR
from missioncontrol.admin.records import Records, for_each, money_column


@admin.register(Budget)
class Budgets(Records):
    list_display = [
        *("id", "label", "key", "period"),
        money_column("usd_spent", "spent"),
        money_column("usd_reserved", "reserved"),
        money_column("usd_limit", "cap"),
        *("tokens_spent", "exhausted"),
    ]
    list_filter = ["period", "exhausted"]
    search_fields = ["label", "key"]


@admin.register(Charge)
class Charges(Records):
    list_display = ["id", "created_at", "run", "state", money_column("usd", "cost"), "tokens"]
    list_filter = ["state", "created_at", "run__agent", "run__project"]
    search_fields = ["run__subject__exact"]
    search_help_text = "An id, or a run's subject such as task:12."


@admin.register(Allowance)
class Allowances(Records):
    list_display = ["id", "label", "used", "size", "refills"]
    search_fields = ["label"]
    actions = ["top_up"]

    @for_each("Refill")
    def top_up(self, allowance: Allowance, note: str) -> None:
        refill(allowance.pk, by=OPERATOR)
