from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from agents.diagnosis import check_provider
from agents.models import Agent, ApiToken, Provider, Run
from agents.team import remove, save_agent, save_provider
from missioncontrol.actor import OPERATOR
from missioncontrol.admin.editing import Editable
from missioncontrol.admin.records import Latest, excerpt_column, for_each, money_column
from missioncontrol.errors import Refused


class Removable(Editable):
    removable = True

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        remove(obj, by=OPERATOR)


class LatestRuns(Latest):
    model = Run
    verbose_name_plural = "latest runs"
    fields = ["created_at", "kind", "subject", "status", money_column("cost_usd", "cost")]


class LatestTokens(Latest):
    model = ApiToken
    fields = ["name", "created_at"]


@admin.register(Provider)
class Providers(Removable):
    list_display = ["name", "kind", "base_url", "paused_until"]
    list_filter = ["kind"]
    search_fields = ["name", "base_url"]
    readonly_fields = ["variable", "paused_until", "created_at"]
    actions = ["test"]

    def save_model(self, request: HttpRequest, obj: Provider, form: Any, change: bool) -> None:
        save_provider(obj, by=OPERATOR)

    @for_each("Test with a free call")
    def test(self, provider: Provider, note: str) -> str:
        if not (part := check_provider(provider)).ok:
            raise Refused(f"{provider}: {part.detail}")
        return f"{provider}: {part.detail}"


@admin.register(Agent)
class Agents(Removable):
    list_display = ["name", "role", "runtime", "provider", "model", "worker_enabled", excerpt_column("paused_reason")]
    list_filter = ["runtime", "type", "worker_enabled", "projects"]
    search_fields = ["name", "role", "identity"]
    readonly_fields = ["paused_reason", "paused_until", "allowance", "created_at"]
    inlines = [LatestTokens, LatestRuns]

    def save_model(self, request: HttpRequest, obj: Agent, form: Any, change: bool) -> None:
        save_agent(obj, projects=form.cleaned_data["projects"], by=OPERATOR)
