from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from pydantic import Field

from agents.pages.settings import list_groups
from agents.policies import change_policy
from ceo.preferences import Notifications
from ceo.telegram import link
from missioncontrol.actor import OPERATOR
from missioncontrol.pages.doors import Go, action, page, posted
from missioncontrol.validation import Input
from notifications import outbox
from notifications.kinds import Kind
from notifications.tiers import TIERS, Tier


class NewToken(Input):
    token: str = Field(pattern=r"\S")


class Placing(Input):
    kind: Kind
    tier: Tier


@page
def telegram(request: HttpRequest) -> HttpResponse:
    tiers = TIERS | Notifications.current().tiers
    context = {
        "groups": list_groups(),
        "state": link.read_state(),
        "kinds": sorted(Kind),
        "tiers": [(tier, sorted(kind for kind in tiers if tiers[kind] == tier)) for tier in Tier],
    }
    return render(request, "ceo/telegram.html", context)


@action
def save_token(request: HttpRequest) -> Go:
    link.set_token(posted(request, NewToken).token, by=OPERATOR)
    return Go(reverse("telegram"), "Stored the token. The bot is starting.")


@action
def remove_token(request: HttpRequest) -> str:
    link.set_token("", by=OPERATOR)
    return "The bot is off."


@action
def pair(request: HttpRequest) -> HttpResponse:
    return render(request, "ceo/pairing.html", {"pairing": link.start_pairing(by=OPERATOR)})


@action
def unpair(request: HttpRequest) -> str:
    link.unpair(by=OPERATOR)
    return "Nobody is paired."


@action
def mute(request: HttpRequest) -> str:
    outbox.mute(None)
    return "Muted. Nothing is lost meanwhile."


@action
def unmute(request: HttpRequest) -> str:
    outbox.unmute()
    return "Notifications are on."


@action
@transaction.atomic
def set_tier(request: HttpRequest) -> str:
    placing = posted(request, Placing)
    wanted = Notifications.lock().tiers | {placing.kind: placing.tier}
    change_policy(
        Notifications, {"tiers": {kind: tier for kind, tier in wanted.items() if tier != TIERS[kind]}}, by=OPERATOR
    )
    return f"Moved “{placing.kind.replace('_', ' ')}” to {placing.tier}."
