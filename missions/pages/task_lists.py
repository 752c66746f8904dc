"""Tasks as a board and as a list."""

import re
from typing import Any

from django import forms
from django.db.models import Count, F, Q, QuerySet
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.models import Agent, Project
from missioncontrol.pages.doors import page, valid
from missioncontrol.pages.paging import page_of
from missions.models import Task
from missions.tasks.states import Status

PER_COLUMN = 10
# Title, the name by which the list filters for it, and its statuses.
COLUMNS = (
    ("Queued", "queued", [Status.QUEUED]),
    ("Working", "working", [Status.RUNNING, Status.CHECKING]),
    ("Review", "reviewing", [Status.IN_REVIEW, Status.MERGING]),
    ("Stuck", "stuck", [Status.BLOCKED, Status.FAILED]),
    ("Done", "done", [Status.DONE]),
)
GROUPS = {name: statuses for _, name, statuses in COLUMNS} | {"open": list(Task.OPEN)}
STATUSES = {name: name for name in ("open", "working", "reviewing", "stuck", *Status.values)}
ROWS = Task.objects.values(
    *("pk", "title", "status", "priority", "updated_at"),
    why=Left("why_waiting", 200),
    cost=F("budget__usd_spent"),
    project_name=F("project__name"),
    assignee_name=F("assignee__name"),
    author_name=F("author__name"),
)


class TaskFilter(forms.Form):
    view = forms.CharField(required=False)
    q = forms.CharField(required=False)
    status = forms.ChoiceField(choices=STATUSES.items(), required=False)
    project = forms.IntegerField(required=False)
    mission = forms.IntegerField(required=False)
    agent = forms.IntegerField(required=False)


@page
def tasks(request: HttpRequest) -> HttpResponse:
    chosen = valid(TaskFilter(request.GET))
    context: dict[str, Any] = {
        "chosen": chosen,
        "filtered": any(value for name, value in chosen.items() if name != "view"),
        "projects": list(Project.objects.order_by("name").values_list("pk", "name")),
        "agents": Agent.objects.order_by("name").values_list("pk", "name"),
        "statuses": list(STATUSES),
    }
    # A search is answered as a list: a board would search once for each column.
    if chosen["view"] == "list" or chosen["q"] or chosen["status"]:
        context["page"] = page_of(request, _narrow(ROWS, chosen))
    else:
        context["columns"] = columns = _fill_columns(chosen)
        context["has_cards"] = any(column["cards"] for column in columns)
    return render(request, "missions/tasks.html", context)


def _narrow(rows: QuerySet[Any], chosen: dict[str, Any]) -> QuerySet[Any]:
    rows = rows.filter(**{name: chosen[name] for name in ("project", "mission") if chosen[name]})
    if agent := chosen["agent"]:
        rows = rows.filter(Q(assignee=agent) | Q(assignee=None, author=agent))
    if status := chosen["status"]:
        rows = rows.filter(status__in=GROUPS.get(status, [status]))
    if number := re.fullmatch(r"#([0-9]{1,18})", chosen["q"]):
        return rows.filter(pk=number[1])
    for word in chosen["q"].split()[:10]:
        rows = rows.filter(title__icontains=word)
    return rows


def _fill_columns(chosen: dict[str, Any]) -> list[dict[str, Any]]:
    unfinished = _narrow(Task.objects.filter(status__in=[*Task.OPEN, Status.FAILED]), chosen)
    counts = dict(unfinished.values_list("status").annotate(count=Count("*")))
    rows, columns = _narrow(ROWS, chosen), []
    for title, name, statuses in COLUMNS:
        count = None if name == "done" else sum(counts.get(status, 0) for status in statuses)
        order = {"queued": ("rank", "pk"), "done": ("-finished_at",)}.get(name, ("-pk",))
        cards = [] if count == 0 else list(rows.filter(status__in=statuses).order_by(*order)[: PER_COLUMN + 1])
        more = len(cards) > PER_COLUMN
        columns.append({"title": title, "name": name, "count": count, "cards": cards[:PER_COLUMN], "more": more})
    return columns
