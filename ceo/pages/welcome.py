from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from agents.models import Provider
from agents.money.budgets import ExecutionLimits
from agents.programs import AGENT_PROGRAMS
from agents.starter import list_starters
from ceo.onboarding import connect_program, connect_provider, hire_team, read_progress
from missioncontrol.actor import OPERATOR
from missioncontrol.errors import Invalid
from missioncontrol.pages.doors import Go, action, page, valid
from missioncontrol.pages.forms import Secret, plain_number
from missions.pages.projects import read_dry_run

Kind = Provider.Kind
# What each choice needs from the form. The fields that it hides are ignored, so a key goes only where it was meant to.
KINDS: dict[str, tuple[str, str]] = {
    Kind.ANTHROPIC: ("Claude, with an API key", "api_key"),
    Kind.OPENAI: ("GPT, with an API key", "api_key"),
    Kind.OLLAMA: ("Models on your own machine", "base_url"),
    Kind.OPENAI_COMPATIBLE: ("Any server with that API", "api_key base_url"),
}


def _list_sources() -> dict[str, tuple[str, str, str]]:
    """Each choice's title, hint and fields."""
    stored = {str(each.pk): (each.name, "Already set up", "") for each in Provider.objects.order_by("pk")}
    kinds = {str(kind): (Kind(kind).label, *details) for kind, details in KINDS.items()}
    programs = [program for program in AGENT_PROGRAMS if program.credential and program.path]
    return stored | kinds | {str(each.runtime): (each.name, "Your subscription", "credential") for each in programs}


class ModelForm(forms.Form):
    source = forms.CharField()
    api_key = Secret(label="API key", help_text="Stored encrypted, and never shown again.")
    base_url = forms.CharField(label="Address", required=False, help_text="Blank for Ollama on this machine.")
    credential = Secret(label="Token")
    model = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "The provider's default"}))
    budget = forms.DecimalField(
        label="Daily budget in dollars", min_value=0, max_value=10**9, help_text="Work stops before it is exceeded."
    )


@page
def start(request: HttpRequest) -> HttpResponse:
    """Where signing in leads."""
    return redirect("overview" if read_progress().team else "welcome")


@page
def welcome(request: HttpRequest) -> HttpResponse:
    progress, budget = read_progress(), ExecutionLimits.current().max_daily_usd
    step = 1 if request.GET.get("step") == "1" and not progress.team else progress.step
    context = {"progress": progress, "step": step, "budget": budget, "welcome": True, "starters": list_starters()}
    if step == 1:
        context["form"] = ModelForm(initial={"budget": plain_number(budget)})
        context |= {"sources": _list_sources(), "programs": AGENT_PROGRAMS}
    return render(request, "ceo/welcome.html", context | (read_dry_run(progress.project) if progress.project else {}))


@action
def connect(request: HttpRequest) -> Go:
    given, sources = valid(ModelForm(request.POST)), _list_sources()
    if (source := given["source"]) not in sources:
        raise Invalid(source="Choose one of these.")
    title, _, needed = sources[source]
    if needed == "credential":
        if not given["credential"]:
            raise Invalid(credential=f"{title} needs a token.")
        connect_program(source, given["credential"], given["model"], given["budget"], by=OPERATOR)
        return Go(reverse("welcome"), f"The team will use {title}.")
    if needed:
        copies = Provider.objects.filter(name__istartswith=source).count()
        name = f"{source} {copies + 1}" if copies else source
        provider = Provider(name=name, kind=source, **{field: given[field] for field in needed.split()})
    else:
        provider = Provider.objects.get(pk=source)
    answer = connect_provider(provider, given["model"], given["budget"], by=OPERATOR)
    return Go(reverse("welcome"), f"Connected. {answer}")


@action
def hire(request: HttpRequest) -> Go:
    hire_team(by=OPERATOR)
    return Go(reverse("welcome"), "Hired the starter team.")
