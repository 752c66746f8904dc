"""The team as a whole: its chart and its file."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.models import Agent, Run
from agents.starter import hire_starter_team
from agents.team_files import Imported, export_team, import_team, read_team
from missioncontrol.actor import OPERATOR
from missioncontrol.pages.doors import Go, action, page, valid
from missioncontrol.pages.forms import code_box

WIDEST_CHART = 5
DOING = {"execution": "Working", "review": "Reviewing", "think": "Thinking"}


class TeamFile(forms.Form):
    file = forms.CharField(label="YAML", strip=False, widget=code_box(22))
    skip_missing_projects = forms.BooleanField(label="Skip projects that this instance lacks", required=False)


def describe_state(agent: Agent, live: list[Run]) -> dict[str, Any]:
    if live:
        return {"status": "running", "label": DOING.get(live[0].kind, "Chatting"), "run": live[0]}
    if agent.paused_reason or agent.rate_limited:
        return {"status": "paused", "label": "Paused" if agent.paused_reason else "Rate-limited"}
    return {"status": "idle", "label": "Idle" if agent.worker_enabled else "Takes no tasks"}


@page
def team(request: HttpRequest) -> HttpResponse:
    agents = list(Agent.objects.defer("identity", "voice", "credential").order_by("pk"))
    live, reports = defaultdict(list), defaultdict[int | None, list[dict[str, Any]]](list)
    for run in Run.objects.filter(status__in=Run.LIVE).only("agent", "kind", "subject"):
        live[run.agent_id].append(run)
    for agent in agents:
        node = {"agent": agent, "state": describe_state(agent, live[agent.pk]), "reports": reports[agent.pk]}
        reports[agent.reports_to_id].append(node)
    width = sum(not reports[agent.pk] for agent in agents)
    context = {"nodes": reports[None], "size": len(agents), "busy": sum(map(bool, live.values()))}
    return render(request, "agents/team.html", context | {"fits_across": width <= WIDEST_CHART})


@action
def hire_starters(request: HttpRequest) -> str:
    return _describe(hire_starter_team(by=OPERATOR))


@page
def team_file(request: HttpRequest) -> HttpResponse:
    return render(request, "agents/team_file.html", {"form": TeamFile(initial={"file": export_team()})})


@page
def download(request: HttpRequest) -> HttpResponse:
    headers = {"Content-Disposition": 'attachment; filename="team.yaml"'}
    return HttpResponse(export_team(), content_type="application/yaml", headers=headers)


@action
def take_in(request: HttpRequest, dry_run: bool) -> Go | HttpResponse:
    given = valid(TeamFile(request.POST))
    imported = import_team(read_team(given.pop("file")), **given, dry_run=dry_run, by=OPERATOR)
    if dry_run:
        return render(request, "agents/team_preview.html", {"outcome": asdict(imported)})
    return Go(reverse("team"), _describe(imported))


def _describe(imported: Imported) -> str:
    done = (("Hired", imported.created), ("Changed", imported.changed))
    return " ".join(f"{verb} {', '.join(names)}." for verb, names in done if names) or "Nothing had to change."
