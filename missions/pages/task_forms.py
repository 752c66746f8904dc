"""Creating and editing tasks."""

import re

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.models import Agent, Project
from missioncontrol import limits
from missioncontrol.actor import OPERATOR
from missioncontrol.pages.doors import Go, action, page, valid
from missioncontrol.pages.forms import Editing, choose_by_name, plain_number
from missioncontrol.validation import parse
from missions.models import Task
from missions.tasks.decisions import TaskChanges, edit_task
from missions.tasks.factory import NewTask, create_task


class TaskForm(forms.Form):
    title = forms.CharField(max_length=limits.TITLE, widget=forms.TextInput({"autofocus": True, "autocomplete": "off"}))
    description = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 8}), help_text="Markdown. Say what to change, and why."
    )
    objective = forms.CharField(
        label="Done when",
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="What the reviewer holds it to.",
    )
    assignee = choose_by_name(Agent, "Any free agent")
    priority = forms.ChoiceField(choices=Task.Priority.choices, initial=Task.Priority.MEDIUM)
    tags = forms.CharField(required=False, help_text="Separated by commas.")
    max_usd = forms.DecimalField(label="Cap in dollars", required=False, min_value=0)

    def clean_tags(self) -> list[str]:
        return [tag.strip() for tag in self.cleaned_data["tags"].split(",") if tag.strip()]


class EditForm(Editing, TaskForm):
    pass


class NewForm(TaskForm):
    project = choose_by_name(Project)
    kind = forms.ChoiceField(choices=[(Task.Kind.CODE, "A commit"), (Task.Kind.RESEARCH, "A report")], label="Ends in")
    depends_on = forms.RegexField(r"^[#0-9,\s]*$", label="Waits for", required=False, help_text="Task numbers: 12, 15.")
    force = forms.BooleanField(label="Add it even if it looks like a duplicate", required=False)

    def clean_depends_on(self) -> list[str]:
        return re.findall(r"\d+", self.cleaned_data["depends_on"])


@page
def new(request: HttpRequest) -> HttpResponse:
    return render(request, "missions/task_form.html", {"form": NewForm(initial=request.GET.dict())})


@action
def create(request: HttpRequest) -> Go:
    task = create_task(parse(NewTask, valid(NewForm(request.POST))), by=OPERATOR)
    return Go(reverse("task", args=[task.pk]), f"Added task {task.pk}.")


@page
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    task = Task.objects.select_related("budget").get(pk=pk)
    shown = vars(task) | {"assignee": task.assignee_id, "tags": ", ".join(task.tags)}
    shown["max_usd"] = plain_number(task.budget.usd_limit)
    return render(request, "missions/task_form.html", {"task": task, "form": EditForm(initial=shown)})


@action
def save(request: HttpRequest, pk: int) -> Go:
    edit_task(pk, parse(TaskChanges, EditForm(request.POST).changes()), by=OPERATOR)
    return Go(reverse("task", args=[pk]), f"Saved task {pk}.")
