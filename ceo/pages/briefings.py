from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from ceo.api.briefings import NewBriefing
from ceo.briefings import write_briefing
from ceo.models import Briefing
from missioncontrol.pages.doors import action, page, posted
from missioncontrol.pages.paging import page_of


@page
def briefings(request: HttpRequest) -> HttpResponse:
    found = page_of(request, Briefing.objects.select_related("rewrite"), 15)
    shown = [(briefing, _split(briefing.text)) for briefing in found.rows]
    return render(request, "ceo/briefings.html", {"page": found, "briefings": shown, "kinds": Briefing.Kind.values})


def _split(text: str) -> list[tuple[str, str]]:
    """Paragraphs, each as its heading and the rest. The first line is left out, as the card has a title."""
    paragraphs = (paragraph.partition(":") for paragraph in text.partition("\n")[2].split("\n\n"))
    return [(heading + colon, rest) for heading, colon, rest in paragraphs]


@action
def write(request: HttpRequest) -> str:
    return f"Wrote the {write_briefing(posted(request, NewBriefing).kind).kind} briefing."
