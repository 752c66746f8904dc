"""Providers, policies and tokens."""

from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.access.tokens import create_token
from agents.api.team import NewToken
from agents.diagnosis import check_provider
from agents.models import Agent, ApiToken, Provider
from agents.policies import POLICIES, Locale, Policy, change_policy, list_zones
from agents.team import remove, save_provider
from missioncontrol.actor import OPERATOR
from missioncontrol.errors import Refused
from missioncontrol.pages.doors import Go, action, page, posted, valid
from missioncontrol.pages.forms import RowForm, ShapeForm, label_of

LABELS = {"execution_limits": "Budgets and limits", "factory_limits": "New work", "locale": "Time zone"}


class ProviderForm(RowForm):
    layout = {"Connection": ["name kind", "api_key", "base_url"], "Prices": ["prices"]}

    class Meta(RowForm.Meta):
        model = Provider
        fields = "__all__"
        labels = {"prices": "Your own prices"}
        help_texts = {
            "api_key": "Stored encrypted, and never shown again.",
            "base_url": "Blank for the vendor's own, or for Ollama on this machine.",
            "prices": "Dollars per million tokens, for models that the price list lacks. One model a line, as "
            "`my-model: {input: 3, output: 15}`.",
        }


def _label(name: str) -> str:
    return LABELS.get(name) or label_of(name)


def list_groups() -> list[tuple[str, str]]:
    policies = [(reverse("policy", args=[name]), _label(name)) for name in sorted(POLICIES, key=_label)]
    others = [(reverse("telegram"), "Telegram"), (reverse("tokens"), "API tokens")]
    return [(reverse("settings"), "Providers"), *policies, *others]


def _show(request: HttpRequest, template: str, **context: Any) -> HttpResponse:
    return render(request, f"agents/settings/{template}.html", context | {"groups": list_groups()})


@page
def providers(request: HttpRequest) -> HttpResponse:
    return _show(request, "providers", providers=Provider.objects.order_by("pk"))


def _find_provider(pk: int | None) -> Provider:
    return Provider(kind=Provider.Kind.ANTHROPIC) if pk is None else Provider.objects.get(pk=pk)


@page
def edit_provider(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    provider = _find_provider(pk)
    return _show(request, "provider_form", provider=provider, form=ProviderForm(instance=provider))


@action
def store_provider(request: HttpRequest, pk: int | None = None) -> Go:
    valid(form := ProviderForm(request.POST, instance=_find_provider(pk)))
    return Go(reverse("settings"), f"Saved {save_provider(form.instance, by=OPERATOR)}.")


@action
def try_provider(request: HttpRequest, pk: int) -> str:
    if not (part := check_provider(_find_provider(pk))).ok:
        raise Refused(part.detail)
    return part.detail


@action
def delete_provider(request: HttpRequest, pk: int) -> Go:
    remove(provider := _find_provider(pk), by=OPERATOR)
    return Go(reverse("settings"), f"Removed {provider}.")


def _find_policy(name: str) -> type[Policy]:
    if (shape := POLICIES.get(name)) is None:
        raise ObjectDoesNotExist(f"There are no settings called {name}.")
    return shape


@page
def policy(request: HttpRequest, name: str) -> HttpResponse:
    form, zones = ShapeForm(_find_policy(name).current()), []
    if name == Locale.name:
        form.fields["time_zone"].widget.attrs["list"] = "zones"
        zones = list_zones()
    return _show(request, "policy", name=name, label=_label(name), form=form, zones=zones)


@action
def save_policy(request: HttpRequest, name: str) -> str | Go:
    shape = _find_policy(name)
    if not (changes := ShapeForm(shape.current(), request.POST).changes()):
        return "Nothing has changed."
    change_policy(shape, changes, by=OPERATOR)
    return Go(reverse("policy", args=[name]), "Saved.")


@page
def tokens(request: HttpRequest) -> HttpResponse:
    return _show(request, "tokens", tokens=ApiToken.objects.select_related("agent").order_by("-pk"))


@action
def issue_token(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    agent = None if pk is None else Agent.objects.get(pk=pk)
    _, text = create_token(posted(request, NewToken).name, agent, by=OPERATOR)
    return render(request, "agents/issued.html", {"text": text})


@action
def revoke_token(request: HttpRequest, pk: int) -> str:
    remove(ApiToken.objects.get(pk=pk), by=OPERATOR)
    return "Revoked the token."
