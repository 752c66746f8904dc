from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from missioncontrol.pages.doors import page, valid
from missioncontrol.pages.paging import page_of
from notifications.kinds import Kind
from notifications.models import Event

SUBJECTS = ("project", "agent", "mission", "task")


class ActivityFilter(forms.Form):
    kind = forms.CharField(required=False)
    project = forms.IntegerField(required=False)
    agent = forms.IntegerField(required=False)
    mission = forms.IntegerField(required=False)
    task = forms.IntegerField(required=False)


@page
def activity(request: HttpRequest) -> HttpResponse:
    chosen = valid(ActivityFilter(request.GET))
    about = {name: chosen[name] for name in SUBJECTS if chosen[name] is not None}
    events = Event.objects.filter(**{f"{name}_id": pk for name, pk in about.items()}).defer("data")
    if chosen["kind"]:
        events = events.filter(kind=chosen["kind"])
    context = {
        "page": page_of(request, events),
        "kinds": sorted(map(str, Kind)),
        "kind": chosen["kind"],
        "about": about,
    }
    return render(request, "notifications/activity.html", context)
