"""The box to paste a backlog into."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.models import Project
from missioncontrol.actor import OPERATOR
from missioncontrol.errors import Refused
from missioncontrol.pages.doors import Go, action, page, valid
from missioncontrol.pages.forms import choose_by_name
from missioncontrol.validation import parse
from missions.tasks.backlog import Backlog, import_backlog

EXAMPLE = (
    "- [ ] Rate-limit the login endpoint\n- [ ] Stream the invoice export\n  It runs out of memory on large accounts."
)


class BacklogForm(forms.Form):
    project = choose_by_name(Project)
    text = forms.CharField(label="Backlog", strip=False, widget=forms.Textarea({"rows": 12, "placeholder": EXAMPLE}))


@page
def backlog(request: HttpRequest) -> HttpResponse:
    return render(request, "missions/backlog.html", {"form": BacklogForm(initial=request.GET.dict())})


@action
def preview(request: HttpRequest) -> HttpResponse:
    entries = import_backlog(parse(Backlog, valid(BacklogForm(request.POST))), by=OPERATOR)
    new = sum(entry.outcome == "new" for entry in entries)
    return render(request, "missions/backlog_preview.html", {"entries": entries, "new": new})


@action
def add(request: HttpRequest) -> Go:
    pasted = parse(Backlog, valid(BacklogForm(request.POST)) | {"commit": True})
    entries = import_backlog(pasted, by=OPERATOR)
    if not (added := sum(entry.outcome == "added" for entry in entries)):
        raise Refused("Nothing in it is new. The preview gives the reason for each item.")
    return Go(f"{reverse('tasks')}?project={pasted.project}", f"Added {added:,} of {len(entries):,} as tasks.")
