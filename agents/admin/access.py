from django.contrib import admin

from agents.access.operations import decide_request
from agents.models import AdminRequest, ApiToken
from agents.team import remove
from missioncontrol.actor import OPERATOR
from missioncontrol.admin.records import Records, for_each


@admin.register(ApiToken)
class Tokens(Records):
    list_display = ["id", "name", "agent", "created_at"]
    list_filter = ["agent"]
    search_fields = ["name", "agent__name"]
    exclude = ["digest"]
    actions = ["revoke"]

    @for_each("Revoke")
    def revoke(self, token: ApiToken, note: str) -> str:
        revoked = f"Revoked {token}."
        remove(token, by=OPERATOR)
        return revoked


@admin.register(AdminRequest)
class AdminRequests(Records):
    list_display = ["id", "created_at", "agent", "operation", "arguments", "status"]
    list_filter = ["status", "agent"]
    search_fields = ["operation", "arguments", "note"]
    actions = ["approve", "reject"]

    @for_each("Approve")
    def approve(self, request: AdminRequest, note: str) -> str:
        return decide_request(request.pk, approve=True, note=note, by=OPERATOR).result

    @for_each("Reject")
    def reject(self, request: AdminRequest, note: str) -> None:
        decide_request(request.pk, approve=False, note=note, by=OPERATOR)
