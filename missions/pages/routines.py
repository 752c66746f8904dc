from cronsim import CronSim
from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone

from agents.models import Project
from agents.team import remove
from missioncontrol.actor import OPERATOR
from missioncontrol.errors import Invalid
from missioncontrol.pages.doors import Go, action, page, valid
from missioncontrol.pages.forms import Editing, Structure, choose_by_name, label_of
from missioncontrol.validation import PLAIN_CAUSES
from missions.models import Routine
from missions.planning.routines import list_repeatable, run_routine, save_routine
from missions.planning.schedule import next_due

COMMON_ARGUMENTS = ("project", "title", "description")


class RoutineForm(Editing, forms.Form):
    name = forms.CharField(widget=forms.TextInput({"autofocus": True, "autocomplete": "off"}))
    cron = forms.CharField(
        label="Schedule",
        initial="0 6 * * mon",
        widget=forms.TextInput({"class": "code"}),
        help_text="Minute, hour, day, month and weekday in your time zone, or `@daily`.",
    )
    operation = forms.ChoiceField(
        label="Does", initial="create_task", choices=lambda: [(name, label_of(name)) for name in list_repeatable()]
    )
    project = choose_by_name(Project, "None")
    title = forms.CharField(required=False, help_text="Of the task or mission.")
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 5}))
    arguments = Structure({}, label="Other arguments", help_text="One a line, such as `priority: low`.")


@page
def routines(request: HttpRequest) -> HttpResponse:
    now, zone = timezone.localtime(), timezone.get_current_timezone()
    rows = [
        (routine, CronSim(routine.cron, now).explain(), next_due(routine.cron, routine.due_after, zone))
        for routine in Routine.objects.order_by("name")
    ]
    return render(request, "missions/routines.html", {"rows": rows})


@page
def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    if pk is None:
        routine, shown = None, {"project": Project.objects.order_by("name").values_list("pk", flat=True).first()}
    else:
        routine = Routine.objects.get(pk=pk)
        shown = vars(routine) | {name: routine.arguments.pop(name, "") for name in COMMON_ARGUMENTS}
    return render(request, "missions/routine_form.html", {"routine": routine, "form": RoutineForm(initial=shown)})


@action
def save(request: HttpRequest, pk: int | None = None) -> Go:
    whole = valid(form := RoutineForm(request.POST))
    typed = whole if pk is None else form.changes()
    changes = {name: value for name, value in typed.items() if name not in COMMON_ARGUMENTS}
    if typed.keys() & {"arguments", *COMMON_ARGUMENTS}:
        changes["arguments"] = whole["arguments"] | {name: whole[name] for name in COMMON_ARGUMENTS if whole[name]}
    try:
        routine = save_routine(pk, changes, by=OPERATOR)
    except Invalid as error:
        raise _place_causes(error) from None
    return Go(reverse("routines"), f"Saved {routine.name}.")


def _place_causes(error: Invalid) -> Invalid:
    """Beside the field that holds each argument."""
    placed: dict[str, str] = {}
    for path, cause in error.fields.items():
        name = path.removeprefix("arguments.")
        if name in COMMON_ARGUMENTS and cause.startswith(PLAIN_CAUSES["extra_forbidden"]):
            placed[name] = "Leave this empty, as what the routine does has no use for it."
        elif name in COMMON_ARGUMENTS or name == path:
            placed[name] = cause
        else:
            placed[path] = cause
    return Invalid(**placed)


@action
def switch(request: HttpRequest, pk: int) -> str:
    routine = save_routine(pk, {"enabled": request.POST.get("enabled")}, by=OPERATOR)
    return f"{routine.name} is {'on' if routine.enabled else 'off'}."


@action
def run(request: HttpRequest, pk: int) -> str:
    return run_routine(pk, by=OPERATOR).last_result


@action
def delete(request: HttpRequest, pk: int) -> Go:
    remove(routine := Routine.objects.get(pk=pk), by=OPERATOR)
    return Go(reverse("routines"), f"Removed {routine.name}.")
