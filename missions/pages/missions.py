import re

from django import forms
from django.db.models import Count, F, OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.models import Project
from missioncontrol import limits
from missioncontrol.actor import OPERATOR
from missioncontrol.pages.doors import Go, action, note_of, page, valid
from missioncontrol.pages.forms import Editing, Lines, choose_by_name, plain_number
from missioncontrol.pages.paging import page_of
from missioncontrol.validation import parse
from missions.models import Mission, Step, Task
from missions.pages.graph import draw_steps
from missions.planning.cycles import ThinkRequest, think_now
from missions.planning.decisions import MissionChanges, cancel_mission, edit_mission, retry_mission
from missions.planning.factory import NewMission, propose_mission
from missions.planning.reading import WHY_WAITING
from missions.planning.undoing import REVERTIBLE, revert_mission
from notifications.models import Event

Status = Mission.Status
LIST_MARK = re.compile(r"^(\d{1,3}[.)]|[-*•])\s+")
GROUPS = {"proposed": [Status.PROPOSED], "under_way": Mission.UNDER_WAY, "failed": [Status.FAILED]}
GROUPS["ended"] = Mission.ENDED
_STEPS = Step.objects.filter(mission=OuterRef("pk")).order_by().values("mission").annotate(count=Count("*"))
ROWS = Mission.objects.values(
    *("pk", "title", "status", "created_at", "created_by"),
    cost=F("budget__usd_spent"),
    project_name=F("project__name"),
    proposer_name=F("proposer__name"),
    size=Subquery(_STEPS.values("count")),
    done=Subquery(_STEPS.filter(task__status=Task.Status.DONE).values("count")),
)


class MissionFilter(forms.Form):
    status = forms.ChoiceField(choices=[(name, name) for name in GROUPS], required=False)
    project = forms.IntegerField(required=False)


class MissionForm(forms.Form):
    title = forms.CharField(max_length=limits.TITLE, widget=forms.TextInput({"autofocus": True, "autocomplete": "off"}))
    description = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 6}), help_text="Markdown. The author of every step reads it."
    )
    max_usd = forms.DecimalField(label="Cap in dollars", required=False, min_value=0)


class EditForm(Editing, MissionForm):
    pass


class NewForm(MissionForm):
    project = choose_by_name(Project)
    steps = Lines(
        required=False,
        widget=forms.Textarea({"rows": 5}),
        help_text="One a line. Each becomes a task. Leave it empty, and the project's lead plans them.",
    )
    together = forms.BooleanField(label="Start all steps at once, instead of one after the other", required=False)
    approve = forms.BooleanField(label="Approve it now", required=False, initial=True)
    force = forms.BooleanField(label="Add it even if it looks like a duplicate", required=False)


@page
def missions(request: HttpRequest) -> HttpResponse:
    chosen, rows = valid(MissionFilter(request.GET)), ROWS
    if chosen["status"]:
        rows = rows.filter(status__in=GROUPS[chosen["status"]])
    if chosen["project"]:
        rows = rows.filter(project=chosen["project"])
    context = {"page": page_of(request, rows, 30), "chosen": chosen, "groups": GROUPS}
    return render(request, "missions/missions.html", context)


@page
def mission(request: HttpRequest, pk: int) -> HttpResponse:
    mission = Mission.objects.select_related("project", "budget", "proposer").annotate(why=WHY_WAITING).get(pk=pk)
    steps = list(
        mission.steps.annotate(
            status=F("task__status"), author=F("task__author__name"), cost=F("task__budget__usd_spent")
        )
    )
    context = {
        "mission": mission,
        "revertible": REVERTIBLE.filter(mission=pk).exists(),
        "graph": draw_steps(steps),
        "done": sum(step.status == Task.Status.DONE for step in steps),
        "events": Event.objects.filter(mission_id=pk, kind__startswith="mission_").defer("data").order_by("-pk")[:12],
    }
    return render(request, "missions/mission.html", context)


@page
def new(request: HttpRequest) -> HttpResponse:
    return render(request, "missions/mission_form.html", {"form": NewForm(initial=request.GET.dict())})


@action
def create(request: HttpRequest) -> Go:
    given = valid(NewForm(request.POST))
    depends_on: list[int] | None = [] if given.pop("together") else None
    given["steps"] = [{"title": LIST_MARK.sub("", line), "depends_on": depends_on} for line in given["steps"]]
    mission = propose_mission(parse(NewMission, given), by=OPERATOR)
    return Go(reverse("mission", args=[mission.pk]), f"Added mission {mission.pk}.")


@page
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    mission = Mission.objects.select_related("budget").get(pk=pk)
    form = EditForm(initial=vars(mission) | {"max_usd": plain_number(mission.budget.usd_limit)})
    return render(request, "missions/mission_form.html", {"mission": mission, "form": form})


@action
def save(request: HttpRequest, pk: int) -> Go:
    edit_mission(pk, parse(MissionChanges, EditForm(request.POST).changes()), by=OPERATOR)
    return Go(reverse("mission", args=[pk]), f"Saved mission {pk}.")


@action
def cancel(request: HttpRequest, pk: int) -> str:
    cancel_mission(pk, note=note_of(request), by=OPERATOR)
    return "Cancelled the mission."


@action
def retry(request: HttpRequest, pk: int) -> str:
    retry_mission(pk, note=note_of(request), by=OPERATOR)
    return "Its failed steps are queued again."


@action
def revert(request: HttpRequest, pk: int) -> str:
    return f"Reverting {revert_mission(pk, note=note_of(request), by=OPERATOR)}, newest step first."


@action
def think(request: HttpRequest, pk: int) -> str:
    thoughts = think_now(ThinkRequest(agent=pk), by=OPERATOR)
    about = " and ".join(str(thought.project) for thought in thoughts)
    return f"Asked it to think about {about}. Any proposal comes to your inbox."
