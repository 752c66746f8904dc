from django.contrib import admin

from agents.models import Session
from chat.models import Action, Delivery, RoutingDecision, Turn
from chat.steering import retry_delivery
from missioncontrol.actor import OPERATOR
from missioncontrol.admin.records import Latest, Records, excerpt_column, for_each


class LatestTurns(Latest):
    model = Turn
    fields = ["status", "run", "error"]


class LatestActions(Latest):
    model = Action
    fields = ["operation", "status", "detail"]


@admin.register(RoutingDecision)
class RoutingDecisions(Records):
    list_display = ["id", "message", "agent", "delivered", excerpt_column("reason")]
    list_filter = ["delivered"]
    search_fields = ["reason"]


@admin.register(Delivery)
class Deliveries(Records):
    list_display = ["id", "message", "session", "status", excerpt_column("why_waiting")]
    list_filter = ["status", "outside"]
    search_fields = ["why_waiting"]
    inlines = [LatestTurns]
    actions = ["retry"]

    @for_each("Retry")
    def retry(self, delivery: Delivery, note: str) -> None:
        retry_delivery(delivery.pk, by=OPERATOR)


@admin.register(Turn)
class Turns(Records):
    list_display = ["id", "conversation", "delivery", "run", "status", excerpt_column("error")]
    list_filter = ["status"]
    search_fields = ["error"]
    inlines = [LatestActions]


@admin.register(Action)
class Actions(Records):
    list_display = ["id", "turn", "operation", "status", excerpt_column("detail")]
    list_filter = ["status"]
    search_fields = ["operation", "detail"]


@admin.register(Session)
class Sessions(Records):
    list_display = ["id", "agent", "subject", excerpt_column("summary")]
    search_fields = ["subject"]
