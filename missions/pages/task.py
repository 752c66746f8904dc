"""One task, and what the operator can do to it."""

from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.models import RecoveryCase, Run
from missioncontrol.actor import OPERATOR
from missioncontrol.pages.doors import Go, action, note_of, page, posted
from missioncontrol.rest.resources import Note
from missioncontrol.validation import Input, Text, parse
from missioncontrol.wording import word
from missions.models import Artifact, Check, Task
from missions.story import story_of_task
from missions.tasks import decisions

TABS = ("story", "changes", "checks", "runs")
LATEST = 50


class Seen(Input):
    """The commit that the operator was looking at. A verdict never goes without it."""

    commit: Text


class Choice(Input):
    option: Text = ""


class Assignment(Input):
    assignee: int | None = None


@page
def task(request: HttpRequest, pk: int) -> HttpResponse:
    found = Task.objects.select_related("project", "mission", "author", "assignee", "budget").get(pk=pk)
    tab = asked if (asked := request.GET.get("tab")) in TABS else "story"
    runs = list(Run.objects.filter(subject=found.subject).select_related("agent").order_by("-pk")[: LATEST + 1])
    context: dict[str, Any] = {
        "task": found,
        "tab": tab,
        "tabs": TABS,
        "runs": runs[:LATEST],
        "runs_are_cut": len(runs) > LATEST,
        "live_run": next((run for run in runs if run.status in Run.LIVE), None),
        "unpriced": any(run.unpriced for run in runs),
        "dependencies": found.depends_on.only("title", "status").order_by("pk")[:LATEST],
        "agents": found.project.agents.order_by("name").values_list("pk", "name"),
        "case": RecoveryCase.objects.filter(subject=found.subject, status="open").only("pk").first(),
        "reverted_by": found.reverted_by.exclude(status=Task.Status.CANCELLED).only("reverts"),
        "checks": found.checks.defer("output").order_by("-pk")[:LATEST],
    }
    if tab == "story":
        named = f"Task {pk} ({found.title})"
        latest = reversed(story_of_task(found).entries[-2 * LATEST :])
        context["entries"] = [replace(entry, text=entry.text.replace(named, "It", 1)) for entry in latest]
        if found.kind == Task.Kind.RESEARCH:
            context["report"] = Artifact.objects.filter(result_of=found).select_related("content").first()
    return render(request, "missions/task.html", context)


@page
def check_output(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "missions/check_output.html", {"check": Check.objects.get(pk=pk)})


def _remarks(request: HttpRequest) -> str:
    """The note, followed by the comments on lines of the diff."""
    written = zip(*(request.POST.getlist(name) for name in ("place", "line", "comment")), strict=False)
    comments = [{"place": place, "line": line, "text": text} for place, line, text in written if text.strip()]
    return parse(Note, {"note": word("missions/remarks.txt", note=note_of(request), comments=comments)}).note


@action
def approve(request: HttpRequest, pk: int) -> str:
    decisions.approve_task(pk, note=_remarks(request), commit=posted(request, Seen).commit, by=OPERATOR)
    return f"Approved task {pk}."


@action
def reject(request: HttpRequest, pk: int) -> str:
    decisions.reject_task(pk, note=_remarks(request), commit=posted(request, Seen).commit, by=OPERATOR)
    return f"Sent task {pk} back to its author."


@action
def retry(request: HttpRequest, pk: int) -> str:
    decisions.retry_task(pk, note=_remarks(request), by=OPERATOR)
    return f"Task {pk} goes on."


@action
def cancel(request: HttpRequest, pk: int) -> str:
    decisions.cancel_task(pk, note=note_of(request), by=OPERATOR)
    return f"Cancelled task {pk}."


@action
def answer(request: HttpRequest, pk: int) -> str:
    text = f"{posted(request, Choice).option}\n\n{_remarks(request)}".strip()
    decisions.answer_question(pk, text, by=OPERATOR)
    return f"Task {pk} has your answer, and goes on."


@action
def guide(request: HttpRequest, pk: int) -> str:
    decisions.guide_task(pk, _remarks(request), by=OPERATOR)
    return "Its author hears this at its next step."


@action
def reassign(request: HttpRequest, pk: int) -> str:
    changes = decisions.TaskChanges(assignee=posted(request, Assignment).assignee)
    return f"The next run of task {pk} goes to {decisions.edit_task(pk, changes, by=OPERATOR).assignee or 'any agent'}."


@action
def revert(request: HttpRequest, pk: int) -> Go:
    undoing = decisions.revert_task(pk, note=note_of(request), by=OPERATOR)
    return Go(reverse("task", args=[undoing.pk]), f"Task {undoing.pk} reverts task {pk}.")
