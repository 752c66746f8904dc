from datetime import UTC, datetime, timedelta

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone

from ceo.recap import last_looked, mark_read, read_recap
from missioncontrol.actor import OPERATOR
from missioncontrol.pages.doors import Go, action, page, valid

EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)


class Period(forms.Form):
    since = forms.DateTimeField(
        required=False, validators=[MinValueValidator(EARLIEST), MaxValueValidator(timezone.now)]
    )
    hours = forms.IntegerField(required=False, min_value=1, max_value=24 * 366)


@page
def recap(request: HttpRequest) -> HttpResponse:
    period = valid(Period(request.GET))
    since = timezone.now() - timedelta(hours=period["hours"]) if period["hours"] else period["since"] or last_looked()
    return render(request, "ceo/recap.html", {"recap": read_recap(since), **period})


@action
def mark_recap_read(request: HttpRequest) -> Go:
    mark_read(by=OPERATOR)
    return Go(reverse("recap"), "The next recap starts from now.")
