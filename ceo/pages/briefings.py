from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from ceo.api.telegram import NewBriefing
from ceo.briefings import write_briefing
from ceo.models import Briefing
from missioncontrol.pages.doors import action, page, posted
from missioncontrol.pages.paging import page_of


@page
def briefings(request: HttpRequest) -> HttpResponse:
    found = page_of(request, Briefing.objects.select_related("rewrite"), 15)
    return render(request, "ceo/briefings.html", {"page": found, "kinds": Briefing.Kind.values})


@action
def write(request: HttpRequest) -> str:
    return f"Wrote the {write_briefing(posted(request, NewBriefing).kind).kind} briefing."
