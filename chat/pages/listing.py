"""The list of conversations, and opening one."""

from typing import Any

from django import forms
from django.contrib.postgres.expressions import ArraySubquery
from django.db import transaction
from django.db.models import Exists, OuterRef, Subquery
from django.db.models.functions import JSONObject, Left
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.models import Agent, Project
from chat.conversations import open_briefing, open_channel, open_task_chat
from chat.messages import NewMessage, headline, post_message
from chat.models import Conversation, Membership, Message, Turn
from chat.roundtables import NewRoundtable, start_roundtable
from missioncontrol import limits
from missioncontrol.actor import OPERATOR
from missioncontrol.pages.doors import Go, action, page, valid
from missioncontrol.validation import parse
from missions.models import Task

Kind = Conversation.Kind

PER_PAGE = 40
AGENTS = Agent.objects.order_by("name")


class Filter(forms.Form):
    kind = forms.ChoiceField(choices=Kind.choices, required=False)
    q = forms.CharField(required=False)
    before = forms.DateTimeField(required=False)


def _choose_project() -> "forms.ModelChoiceField[Project]":
    hint = "Its tracked files can be read, and new work goes there."
    return forms.ModelChoiceField(Project.objects.order_by("name"), empty_label="None", required=False, help_text=hint)


def _choose_members(*, required: bool) -> "forms.ModelMultipleChoiceField[Agent]":
    return forms.ModelMultipleChoiceField(AGENTS, widget=forms.CheckboxSelectMultiple, required=required)


def _write(label: str, *, required: bool) -> forms.CharField:
    box = forms.Textarea({"rows": 4, "autofocus": True})
    return forms.CharField(label=label, max_length=limits.MESSAGE, required=required, widget=box)


class BriefingForm(forms.Form):
    agent = forms.ModelChoiceField(AGENTS, empty_label=None)
    project = _choose_project()
    text = _write("First message", required=False)

    @transaction.atomic
    def open(self) -> Conversation:
        agent, project, text = (valid(self)[name] for name in ("agent", "project", "text"))
        briefing = open_briefing(agent, project, title=headline(text) if text else "", by=OPERATOR)
        if text:
            post_message(briefing.pk, parse(NewMessage, {"text": text}), by=OPERATOR)
        return briefing


class ChannelForm(forms.Form):
    title = forms.CharField(
        label="Name", max_length=limits.TITLE, required=False, widget=forms.TextInput({"autofocus": True})
    )
    members = _choose_members(required=False)
    project = _choose_project()

    def open(self) -> Conversation:
        given = valid(self)
        return open_channel(list(given["members"]), given["project"], title=given["title"], by=OPERATOR)


class RoundtableForm(forms.Form):
    topic = _write("Topic", required=True)
    members = _choose_members(required=True)
    chair = forms.ModelChoiceField(AGENTS, empty_label="The first member", required=False, help_text="Who sums up.")
    rounds = forms.IntegerField(initial=2, min_value=1, max_value=10, help_text="Each member speaks once a round.")
    project = _choose_project()

    def open(self) -> Conversation:
        given = valid(self)
        ids = {name: given[name] and given[name].pk for name in ("chair", "project")}
        members = [member.pk for member in given["members"]]
        return start_roundtable(parse(NewRoundtable, {**given, **ids, "members": members}), by=OPERATOR)


FORMS: dict[str, type[BriefingForm | ChannelForm | RoundtableForm]] = {
    Kind.BRIEFING.value: BriefingForm,
    Kind.CHANNEL.value: ChannelForm,
    Kind.ROUNDTABLE.value: RoundtableForm,
}


class Opening(forms.Form):
    kind = forms.TypedChoiceField(choices=[(kind, kind) for kind in FORMS], required=False, empty_value="briefing")


@page
def conversations(request: HttpRequest) -> HttpResponse:
    chosen = valid(Filter(request.GET))
    lookups = {"kind": chosen["kind"], "title__icontains": chosen["q"], "active_at__lt": chosen["before"]}
    latest = Message.objects.filter(conversation=OuterRef("pk")).order_by("-pk")
    members = Membership.objects.filter(conversation=OuterRef("pk")).order_by("pk")
    rows = list(
        Conversation.objects.filter(**{lookup: value for lookup, value in lookups.items() if value})
        .select_related("project")
        .annotate(
            names=ArraySubquery(members.values("agent__name")),
            last=Subquery(latest.values(said=JSONObject(agent="agent__name", text=Left("text", 200)))[:1]),
            answering=Exists(Turn.objects.filter(conversation=OuterRef("pk"), last_seq=None)),
        )
        .order_by("-active_at")[: PER_PAGE + 1]
    )
    older = rows[PER_PAGE - 1].active_at.isoformat() if rows[PER_PAGE:] else None
    shown = {"rows": rows[:PER_PAGE], "older": older, "is_first": not chosen["before"]}
    return render(request, "chat/conversations.html", {"page": shown, "chosen": chosen, "kinds": Kind.choices})


@page
def new(request: HttpRequest) -> HttpResponse:
    kind = valid(Opening(request.GET))["kind"]
    initial: dict[str, Any] = request.GET.dict()
    if len(projects := Project.objects.values_list("pk", flat=True)[:2]) == 1:
        initial.setdefault("project", projects[0])
    context = {"kind": kind, "kinds": list(FORMS), "form": FORMS[kind](initial=initial), "has_agents": AGENTS.exists()}
    return render(request, "chat/new.html", context)


@action
def create(request: HttpRequest) -> Go:
    opened = FORMS[valid(Opening(request.POST))["kind"]](request.POST).open()
    return Go(reverse("conversation", args=[opened.pk]))


@action
def chat_about_task(request: HttpRequest, pk: int) -> Go:
    return Go(reverse("conversation", args=[open_task_chat(Task.objects.get(pk=pk), by=OPERATOR).pk]))
