"""One message: who got it and why, and what can be made of it."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.finding import find_agents
from agents.models import Project, TranscriptEntry
from agents.runs.transcript import read_steps
from chat.conversations import Id
from chat.messages import headline
from chat.models import Delivery, Message, Turn
from chat.outcomes import accept_decision, create_task_from
from chat.pages.bubbles import read_bubbles
from chat.reading import Json, explain_route
from chat.steering import override_route, retry_delivery
from missioncontrol import limits
from missioncontrol.actor import OPERATOR
from missioncontrol.pages.doors import Go, action, page, posted, valid
from missioncontrol.validation import Input, Title
from missions.models import Task

Kind = TranscriptEntry.Kind


class TaskForm(forms.Form):
    title = forms.CharField(max_length=limits.TITLE)
    project = forms.ModelChoiceField(Project.objects.order_by("name"), empty_label=None)
    priority = forms.ChoiceField(choices=Task.Priority.choices, initial=Task.Priority.MEDIUM)
    force = forms.BooleanField(label="Even if it looks like a duplicate", required=False)


class Rerouting(Input):
    agent: Id
    deliver: bool


class Acceptance(Input):
    title: Title | None = None


@page
def message(request: HttpRequest, pk: int) -> HttpResponse:
    found = Message.objects.select_related("conversation__roundtable").get(pk=pk)
    members = dict(found.conversation.memberships.order_by("pk").values_list("agent", "agent__name"))
    decisions = explain_route(found)
    title = headline(found.text) if found.text.strip() else ""
    context = {
        "message": found,
        "conversation": found.conversation,
        "bubble": read_bubbles(Message.objects.filter(pk=pk), 1)[0],
        "decisions": decisions,
        "unreached": _find_unreached(found, members, decisions),
        "title": title,
        "form": TaskForm(initial={"title": title, "project": found.conversation.project_id}),
    }
    return render(request, "chat/message.html", context)


def _find_unreached(found: Message, members: dict[int, str], decisions: list[Json]) -> list[tuple[int, str]]:
    """The members that it could be delivered to after all, including those that joined later."""
    reached = {
        decision["agent"]
        for decision in decisions
        if decision["delivery"] and decision["delivery"]["status"] != Delivery.Status.CANCELLED
    }
    return [(agent, name) for agent, name in members.items() if agent not in reached and agent != found.agent_id]


@page
def steps(request: HttpRequest, pk: int) -> HttpResponse:
    """What led to a reply. Its text is left out, as that still holds the action blocks."""
    taken = read_steps(Turn.objects.get(reply=pk).run_id)
    shown = [step for step in taken if step.kind in (Kind.REASONING, Kind.TOOL_CALL, Kind.TOOL_RESULT)]
    return render(request, "agents/step_list.html", {"steps": shown})


@action
def override(request: HttpRequest, pk: int) -> str:
    route = posted(request, Rerouting)
    (agent,) = find_agents([route.agent], "agent")
    override_route(pk, agent, delivered=route.deliver, by=OPERATOR)
    return f"Delivered it to {agent}." if route.deliver else f"Withdrew it from {agent}."


@action
def task(request: HttpRequest, pk: int) -> Go:
    fields = valid(TaskForm(request.POST))
    made = create_task_from(pk, fields | {"project": fields["project"].pk}, by=OPERATOR)
    return Go(reverse("task", args=[made.pk]), f"Added task {made.pk}.")


@action
def accept(request: HttpRequest, pk: int) -> str:
    accept_decision(pk, title=posted(request, Acceptance).title or "", by=OPERATOR)
    return "The decision is in the vault."


@action
def retry(request: HttpRequest, pk: int) -> str:
    return f"{retry_delivery(pk, by=OPERATOR).session.agent} will answer again."
