"""A conversation: its latest messages, the composer and the side panel. `chat.js` shows the turns under way."""

from typing import Any

from django import forms
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.finding import find_agents
from agents.models import Agent
from chat.conversations import Id, add_member, remove_member
from chat.messages import NewMessage, post_message
from chat.models import Conversation
from chat.pages.bubbles import read_bubbles
from chat.reading import describe_panel
from chat.steering import close_thread, stop_conversation
from missioncontrol.actor import OPERATOR
from missioncontrol.pages.doors import action, note_of, page, posted, valid
from missioncontrol.validation import Input, parse
from missions.models import Artifact

PER_LOAD = 30
MOST_KEPT_CURRENT = 120
OFFERED_ARTIFACTS = 50


class Window(forms.Form):
    """`since` holds the window's start while earlier messages are shown above it, so that no gap opens between them."""

    thread = forms.IntegerField(required=False)
    before = forms.IntegerField(required=False)
    since = forms.IntegerField(required=False)


class Member(Input):
    agent: Id
    outside: bool = False


@page
def conversation(request: HttpRequest, pk: int) -> HttpResponse:
    found = Conversation.objects.select_related("project", "task", "roundtable__chair").get(pk=pk)
    context, panel = _read_window(request, found), describe_panel(found)
    names = {member["agent"]: member["name"] for member in panel["participants"]}
    for row in (*panel["deliveries"], *panel["admin_requests"]):
        row["name"] = names.get(row["agent"], "A former member")
    for thread in panel["threads"]:
        thread["responder"] = names.get(thread["expected_responder"])
    context |= {
        "panel": panel,
        "members": panel["participants"][::-1],
        "open_threads": [thread for thread in panel["threads"] if not thread["closed"]],
        "closed_threads": [thread for thread in panel["threads"] if thread["closed"]],
        "unanswered": [delivery for delivery in panel["deliveries"][::-1] if not delivery["outside"]],
        "others": Agent.objects.exclude(pk__in=names).order_by("name").values("pk", "name"),
        "artifacts": _offer_artifacts(found),
    }
    return render(request, "chat/conversation.html", context)


@page
def earlier(request: HttpRequest, pk: int) -> HttpResponse:
    found = Conversation.objects.select_related("roundtable").get(pk=pk)
    return render(request, "chat/parts/earlier.html", _read_window(request, found))


def _read_window(request: HttpRequest, found: Conversation) -> dict[str, Any]:
    window = valid(Window(request.GET))
    thread = found.threads.get(pk=window["thread"]) if window["thread"] else None
    messages = found.messages.filter(thread=thread) if thread else found.messages.all()
    if window["before"]:
        messages = messages.filter(pk__lt=window["before"])
    if window["since"]:
        bubbles = read_bubbles(messages.filter(pk__gte=window["since"]), MOST_KEPT_CURRENT)
    else:
        bubbles = read_bubbles(messages, PER_LOAD)
    first = bubbles[0].message.pk if bubbles else 0
    return {
        "conversation": found,
        "thread": thread,
        "is_past": bool(window["before"]),
        "bubbles": bubbles,
        "first": first,
        "latest": bubbles[-1].message.pk if bubbles else 0,
        "has_earlier": messages.filter(pk__lt=first).exists(),
    }


def _offer_artifacts(found: Conversation) -> Any:
    artifacts = Artifact.objects.order_by("-pk").values("pk", "title")
    if found.project_id:
        artifacts = artifacts.filter(Q(project=found.project_id) | Q(project=None))
    return artifacts[:OFFERED_ARTIFACTS]


@action
def send(request: HttpRequest, pk: int) -> HttpResponse:
    form = request.POST
    fields: dict[str, Any] = {name: form.get(name) or None for name in ("intent", "thread", "reply_to", "key")}
    fields |= {name: form.getlist(name) for name in ("targets", "artifacts")}
    fields |= {"text": form.get("text", ""), "think": "think" in form, "guide": "guide" in form}
    if fields["intent"]:
        fields["expects_reply"] = "expects_reply" in form
    post_message(pk, parse(NewMessage, fields), by=OPERATOR)
    return HttpResponse(status=204)  # The composer clears itself, as more may have been typed by now.


@action
def stop(request: HttpRequest, pk: int) -> str:
    return "" if stop_conversation(pk, by=OPERATOR) else "There was nothing left to stop."


@action
def join(request: HttpRequest, pk: int) -> str:
    member = posted(request, Member)
    (agent,) = find_agents([member.agent], "agent")
    add_member(pk, agent, outside=member.outside, by=OPERATOR)
    return f"Added {agent}."


@action
def leave(request: HttpRequest, pk: int) -> str:
    (agent,) = find_agents([posted(request, Member).agent], "agent")
    remove_member(pk, agent, by=OPERATOR)
    return f"Removed {agent}."


@action
def close(request: HttpRequest, pk: int) -> str:
    return f"Closed “{close_thread(pk, note=note_of(request), by=OPERATOR).title}”."
