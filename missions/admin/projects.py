from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from agents.admin.team import Removable
from agents.models import Project
from missioncontrol.actor import OPERATOR
from missioncontrol.admin.records import Latest, Records, excerpt_column, for_each
from missions.admin.tasks import LatestTasks
from missions.dry_runs import request_dry_run
from missions.models import DryRun
from missions.projects import save_project, staff_project


class LatestDryRun(Latest):
    model = DryRun
    fields = ["requested_at", "status", "report"]


@admin.register(Project)
class Projects(Removable):
    list_display = ["name", "repo", "branch", "review", excerpt_column("check_command"), "sandbox"]
    list_filter = ["review", "sandbox", "dry_run__status"]
    search_fields = ["name", "repo"]
    inlines = [LatestDryRun, LatestTasks]
    actions = ["dry_run", "staff"]

    def save_model(self, request: HttpRequest, obj: Project, form: Any, change: bool) -> None:
        save_project(obj, by=OPERATOR)

    @for_each("Start a dry run")
    def dry_run(self, project: Project, note: str) -> None:
        request_dry_run(project, by=OPERATOR)

    @for_each("Give it an author and a reviewer")
    def staff(self, project: Project, note: str) -> None:
        staff_project(project, by=OPERATOR)


@admin.register(DryRun)
class DryRuns(Records):
    list_display = ["id", "project", "requested_at", "status", excerpt_column("report")]
    list_filter = ["status"]
    search_fields = ["project__name", "report"]
