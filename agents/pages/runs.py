"""A run: its transcript as it grows, and the exact input that it was given."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.models import Run, TranscriptEntry
from agents.runs.transcript import read_steps
from missioncontrol.pages.doors import page, valid

ENTRIES_PER_LOAD = 300
ENTRIES_IN_TAIL = 40
GROWING_STEP = 8000


class Position(forms.Form):
    after = forms.IntegerField(required=False, min_value=0)
    tail = forms.BooleanField(required=False)


@page
def run(request: HttpRequest, pk: int) -> HttpResponse:
    found = Run.objects.select_related("agent", "project", "provider").get(pk=pk)
    tab = "input" if request.GET.get("tab") == "input" else "transcript"
    return render(request, "agents/run.html", {"run": found, "tab": tab})


@page
def packets(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "agents/packets.html", {"packets": Run.objects.get(pk=pk).packets.order_by("pk")})


@page
def steps(request: HttpRequest, pk: int) -> HttpResponse:
    """The steps after a position, then an element that replaces itself with the ones after those."""
    position = valid(Position(request.GET))
    # Read first: once a run has ended, all of its entries are there.
    live = Run.objects.values_list("status", flat=True).get(pk=pk) in Run.LIVE
    ids = TranscriptEntry.objects.filter(run=pk).order_by("-pk").values_list("pk", flat=True)
    skipped = position["tail"] and next(iter(ids[ENTRIES_IN_TAIL : ENTRIES_IN_TAIL + 1]), 0)
    after = skipped or position["after"] or 0
    found = read_steps(pk, after=after, limit=ENTRIES_PER_LOAD)
    more = bool(found) and ids.filter(pk__gt=found[-1].pk).exists()
    # Text that may go on is sent again with what follows it, so that its Markdown is never cut in two.
    may_grow = (live or more) and found and found[-1].kind in TranscriptEntry.STREAMED
    growing = [found.pop()] if may_grow and len(found[-1].text) < GROWING_STEP and (found[1:] or not more) else []
    context = {
        "run_id": pk,
        "steps": found,
        "growing": growing,
        "after": found[-1].pk if found else after,
        "live": live,
        "more": more,
        "skipped": skipped,
    }
    return render(request, "agents/steps.html", context)
