from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from missioncontrol.actor import OPERATOR
from missioncontrol.admin.editing import Editable, EditForm
from missioncontrol.admin.records import Latest, excerpt_column, for_each, money_column
from missioncontrol.validation import parse
from missions.models import Attempt, Review, Task
from missions.tasks import decisions
from missions.tasks.factory import NewTask, create_task

EDITABLE = list(decisions.TaskChanges.model_fields)
WHEN_NEW = ["project", *EDITABLE, "kind", "depends_on", "force"]
COST = money_column("budget.usd_spent", "cost")


class LatestTasks(Latest):
    model = Task
    verbose_name_plural = "latest tasks"
    fields = ["status", "priority", "author", excerpt_column("why_waiting")]


class LatestAttempts(Latest):
    model = Attempt
    fields = ["run", "open", "commit"]


class LatestReviews(Latest):
    model = Review
    fields = ["created_at", "approved", "notes"]


class LatestChecks(Latest):
    model = Task.checks.through
    verbose_name_plural = "checks"
    fields = ["check"]


class TaskForm(EditForm):
    max_usd = forms.DecimalField(label="Cap in dollars", required=False)
    force = forms.BooleanField(required=False, help_text="Add it even if it looks like a duplicate.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["max_usd"] = self.instance.budget.usd_limit

    def read_arguments(self, names: list[str]) -> dict[str, Any]:
        """The fields as the REST API takes them, with ids for rows."""
        return {name: _as_argument(self.fields[name], self.cleaned_data[name]) for name in names}


def _as_argument(field: forms.Field, value: Any) -> Any:
    return field.prepare_value(value) if isinstance(field, forms.ModelChoiceField) else value


@admin.register(Task)
class Tasks(Editable):
    form = TaskForm
    list_display = ["id", "title", "project", "status", "priority", "author", COST, excerpt_column("why_waiting")]
    list_display_links = ["id", "title"]
    list_select_related = ["budget"]
    list_filter = ["status", "awaiting", "priority", "project", "author", "created_at"]
    search_fields = ["title", "description", "merged_commit__startswith"]
    raw_id_fields = ["depends_on"]
    readonly_fields = [
        *("status", "why_waiting", "project", "mission", "kind", "depends_on", "author", "summary", "feedback", COST),
        *("failures", "work_commit", "merged_commit", "protected_changes", "allowance", "created_by", "created_at"),
    ]
    inlines = [LatestAttempts, LatestChecks, LatestReviews]
    actions = ["approve", "reject", "retry", "cancel", "revert", "guide"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj is None:
            return [(None, {"fields": WHEN_NEW})]
        return [(None, {"fields": self.readonly_fields}), ("Edit", {"fields": EDITABLE})]

    def save_model(self, request: HttpRequest, obj: Task, form: TaskForm, change: bool) -> None:
        if change:
            changes = form.read_arguments([name for name in form.changed_data if name in EDITABLE])
            decisions.edit_task(obj.pk, parse(decisions.TaskChanges, changes), by=OPERATOR)
        else:
            obj.pk = create_task(parse(NewTask, form.read_arguments(WHEN_NEW)), by=OPERATOR).pk

    @for_each("Approve", "commit")
    def approve(self, task: Task, note: str, commit: str) -> None:
        decisions.approve_task(task.pk, note=note, commit=commit, by=OPERATOR)

    @for_each("Reject", "commit")
    def reject(self, task: Task, note: str, commit: str) -> None:
        decisions.reject_task(task.pk, note=note, commit=commit, by=OPERATOR)

    @for_each("Retry")
    def retry(self, task: Task, note: str) -> None:
        decisions.retry_task(task.pk, note=note, by=OPERATOR)

    @for_each("Cancel")
    def cancel(self, task: Task, note: str) -> None:
        decisions.cancel_task(task.pk, note=note, by=OPERATOR)

    @for_each("Revert")
    def revert(self, task: Task, note: str) -> str:
        return f"Added {decisions.revert_task(task.pk, note=note, by=OPERATOR)}."

    @for_each("Guide or answer with the note")
    def guide(self, task: Task, note: str) -> None:
        decisions.guide_task(task.pk, note, by=OPERATOR)
