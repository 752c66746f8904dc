from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from missioncontrol.actor import OPERATOR
from missioncontrol.admin.records import Latest, Records, excerpt_column, for_each, money_column
from missioncontrol.limits import cut
from missions.admin.tasks import LatestTasks
from missions.models import Artifact, Autonomy, BacklogItem, Content, Mission, Routine, Step, Thought
from missions.planning import decisions, undoing
from missions.planning.routines import run_routine, save_routine

SHOWN_TEXT = 20_000


class LatestSteps(Latest):
    model = Step
    fields = ["number", "title", "depends_on", "task"]
    ordering = ["number"]


@admin.register(Mission)
class Missions(Records):
    list_display = ["id", "title", "project", "status", "proposer", money_column("budget.usd_spent", "cost")]
    list_display_links = ["id", "title"]
    list_select_related = ["budget"]
    list_filter = ["status", "project", "created_at"]
    search_fields = ["title", "description"]
    exclude = ["title_key"]
    inlines = [LatestSteps, LatestTasks]
    actions = ["approve", "reject", "retry", "cancel", "revert"]

    @for_each("Approve")
    def approve(self, mission: Mission, note: str) -> None:
        decisions.approve_mission(mission.pk, note=note, by=OPERATOR)

    @for_each("Reject")
    def reject(self, mission: Mission, note: str) -> None:
        decisions.reject_mission(mission.pk, note=note, by=OPERATOR)

    @for_each("Retry")
    def retry(self, mission: Mission, note: str) -> None:
        decisions.retry_mission(mission.pk, note=note, by=OPERATOR)

    @for_each("Cancel")
    def cancel(self, mission: Mission, note: str) -> None:
        decisions.cancel_mission(mission.pk, note=note, by=OPERATOR)

    @for_each("Revert")
    def revert(self, mission: Mission, note: str) -> None:
        undoing.revert_mission(mission.pk, note=note, by=OPERATOR)


@admin.register(Step)
class Steps(Records):
    list_display = ["id", "mission", "number", "title", "task"]
    search_fields = ["title", "description"]


@admin.register(Thought)
class Thoughts(Records):
    list_display = ["id", "agent", "project", "mission", "status", excerpt_column("cause"), excerpt_column("summary")]
    list_filter = ["status", "agent", "project"]
    search_fields = ["cause", "summary"]


@admin.register(Routine)
class Routines(Records):
    list_display = ["id", "name", "cron", "operation", "enabled", "last_run_at", excerpt_column("last_result")]
    list_filter = ["enabled", "operation"]
    search_fields = ["name"]
    actions = ["run", "switch"]

    @for_each("Run now")
    def run(self, routine: Routine, note: str) -> str:
        return run_routine(routine.pk, by=OPERATOR).last_result

    @for_each("Switch on or off")
    def switch(self, routine: Routine, note: str) -> None:
        save_routine(routine.pk, {"enabled": not routine.enabled}, by=OPERATOR)


@admin.register(Artifact)
class Artifacts(Records):
    list_display = ["id", "title", "type", "project", "created_by", "created_at"]
    list_filter = ["type", "project"]
    search_fields = ["title"]
    readonly_fields = ["excerpt"]

    def excerpt(self, artifact: Artifact) -> str:
        return cut(artifact.text, SHOWN_TEXT)


@admin.register(Content)
class Contents(Records):
    list_display = ["sha256", "size", "is_text"]
    exclude = ["data"]
    search_fields = ["sha256__startswith"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Content]:
        return super().get_queryset(request).defer("data")


@admin.register(Autonomy)
class Autonomies(Records):
    list_display = ["id", "project", "allowance"]
    search_fields = ["project__name"]


@admin.register(BacklogItem)
class BacklogItems(Records):
    list_display = ["id", "project", "task"]
    search_fields = ["task__title"]
