from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from ceo.search import SOURCES, search
from missioncontrol.pages.doors import page, valid

PER_SOURCE = 6
OF_ONE_SOURCE = 50


class Question(forms.Form):
    q = forms.CharField(required=False, max_length=300)
    only = forms.ChoiceField(choices=[(source.page, source.label) for source in SOURCES], required=False)


@page
def results(request: HttpRequest) -> HttpResponse:
    asked = valid(Question(request.GET))
    limit = OF_ONE_SOURCE if asked["only"] else PER_SOURCE
    groups = [
        (source, [row | {"url": reverse(source.page, args=[row["pk"]])} for row in rows[:limit]], len(rows) > limit)
        for source, rows in search(asked["q"], limit + 1, asked["only"])
    ]
    return render(request, "ceo/search.html", asked | {"groups": groups})
