"""A recovery case: what a failed run left behind, and what to do with it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.models import Agent, RecoveryCase, Run
from agents.runs.recovery import close_case
from missioncontrol.actor import OPERATOR
from missioncontrol.pages.doors import action, note_of, page, posted
from missioncontrol.validation import Input
from missions import recovery
from missions.models import Task


class ToAgent(Input):
    agent: int


class ToTask(Input):
    task: int


@page
def case(request: HttpRequest, pk: int) -> HttpResponse:
    found = RecoveryCase.objects.select_related("run__agent").get(pk=pk)
    context = {
        "case": found,
        "task": Task.objects.filter(pk=found.run.task_id or 0).only("title", "status").first(),
        "has_work": found.run.kind == Run.Kind.EXECUTION and found.status != RecoveryCase.Status.RESOLVED,
        "agents": Agent.objects.filter(projects=found.run.project_id).exclude(pk=found.run.agent_id).order_by("name"),
    }
    return render(request, "missions/case.html", context)


@action
def acknowledge(request: HttpRequest, pk: int) -> str:
    close_case(pk, RecoveryCase.Status.ACKNOWLEDGED, note_of(request), by=OPERATOR)
    return f"Acknowledged recovery case {pk}."


@action
def reassign(request: HttpRequest, pk: int) -> str:
    return recovery.reassign_case(pk, posted(request, ToAgent).agent, by=OPERATOR).resolution


@action
def keep(request: HttpRequest, pk: int) -> str:
    return recovery.keep_files(pk, request.POST.getlist("paths"), note=note_of(request), by=OPERATOR).resolution


@action
def attach(request: HttpRequest, pk: int) -> str:
    return recovery.attach_remains(pk, posted(request, ToTask).task, by=OPERATOR).resolution
