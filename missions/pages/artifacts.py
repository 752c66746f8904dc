from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from missioncontrol.pages.doors import page
from missioncontrol.pages.paging import page_of
from missions.api.artifacts import offer_download
from missions.models import Artifact

SHOWN_CHARACTERS = 100_000
ARTIFACTS = Artifact.objects.select_related("content", "project").defer("content__data", "project__secrets")


@page
def artifacts(request: HttpRequest) -> HttpResponse:
    return render(request, "missions/artifacts.html", {"page": page_of(request, ARTIFACTS, 30)})


@page
def artifact(request: HttpRequest, pk: int) -> HttpResponse:
    artifact = ARTIFACTS.get(pk=pk)
    tasks = artifact.evidence_for.values("pk", "title")[:20]
    return render(request, "missions/artifact.html", {"artifact": artifact, "tasks": tasks})


@page
def text(request: HttpRequest, pk: int) -> HttpResponse:
    """Apart from its page, so that live updates do not read and render it again."""
    artifact = ARTIFACTS.get(pk=pk)
    return render(request, "missions/artifact_text.html", {"artifact": artifact, "limit": SHOWN_CHARACTERS})


@page
def download(request: HttpRequest, pk: int) -> HttpResponse:
    return offer_download(ARTIFACTS.get(pk=pk))
