from datetime import timedelta

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from missioncontrol.pages.doors import page
from missions.scorecards import DEFAULT_DAYS, scorecards


@page
def scorecard_table(request: HttpRequest) -> HttpResponse:
    """The team page fetches it once, rather than with each of its live updates."""
    cards = scorecards(timezone.now() - timedelta(days=DEFAULT_DAYS))
    return render(request, "missions/scorecards.html", {"cards": cards, "days": DEFAULT_DAYS})
