from typing import Any

from django import forms
from django.db.models import Count, OuterRef, Q, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.models import Project
from agents.team import remove
from missioncontrol.actor import OPERATOR
from missioncontrol.pages.doors import Go, action, page, valid
from missioncontrol.pages.forms import RowForm
from missioncontrol.validation import parse
from missions.api.projects import Repository
from missions.dry_runs import request_dry_run
from missions.models import Check, Task
from missions.projects import save_project, staff_project, survey_repository
from missions.remotes import integration
from notifications.models import Event

RECENT_CHECKS = 100
_OF_THE_BRANCH = Q(stage=Check.Stage.BRANCH) | Q(stage__in=[Check.Stage.MERGE, Check.Stage.DRY_RUN], passed=True)
_VERDICTS = Check.objects.filter(_OF_THE_BRANCH, project=OuterRef("pk")).exclude(is_setup=True, passed=True)
PROJECTS = Project.objects.select_related("dry_run").annotate(
    branch_passes=Subquery(_VERDICTS.order_by("-pk").values("passed")[:1])
)


class ProjectForm(RowForm):
    layout = {
        "Repository": ["name branch", "repo", "brief"],
        "Checks": ["setup_command", "check_command", "copy_files", "services", "check_timeout_seconds"],
        "Review": ["review reviewer", "protected_paths"],
        "Landing": ["landing integration_branch", "github_token github_api_url"],
        "Limits": ["max_daily_usd", "sandbox", "network", "hold_crashed_work"],
        "Agent programs": ["repository_settings", "mcp_servers"],
    }

    class Meta(RowForm.Meta):
        model = Project
        fields = "__all__"
        labels = {"repo": "Path or URL", "setup_command": "Set-up command", "review": "Reviewed by"}
        help_texts = {
            "repo": "A folder on this machine, or anything that git can clone.",
            "services": "Throwaway servers for runs and checks: `postgresql`, `redis`, or a YAML list with others.",
        }


class NewForm(ProjectForm):
    class Meta(ProjectForm.Meta):
        fields = ["name", "repo", "branch", "setup_command", "check_command", "review"]  # type: ignore[assignment]
        widgets = {"repo": forms.HiddenInput, "branch": forms.HiddenInput}


class SecretForm(forms.Form):
    variable = forms.RegexField(r"^[A-Za-z_][A-Za-z0-9_]*$", error_messages={"invalid": "Give a name like API_KEY."})
    value = forms.CharField(strip=False, required=False)


@page
def projects(request: HttpRequest) -> HttpResponse:
    counts = dict(Task.objects.filter(status__in=Task.OPEN).values_list("project").annotate(count=Count("*")))
    rows = [(project, counts.get(project.pk, 0)) for project in PROJECTS.defer("secrets", "brief").order_by("name")]
    return render(request, "missions/projects.html", {"rows": rows})


@page
def project(request: HttpRequest, pk: int) -> HttpResponse:
    project = PROJECTS.select_related("reviewer").get(pk=pk)
    checks = list(project.checks.defer("output").order_by("-pk")[:RECENT_CHECKS])
    context = {
        "project": project,
        "team": list(project.agents.order_by("pk").only("name", "role")),
        "open": project.tasks.filter(status__in=Task.OPEN).count(),
        "flaky": [check for check in checks if check.flaky],
        "failure": next((check for check in checks if check.stage == Check.Stage.BRANCH and not check.passed), None),
        "events": Event.objects.filter(project_id=pk).defer("data").order_by("-pk")[:8],
    }
    return render(request, "missions/project.html", context | read_dry_run(project))


def read_dry_run(project: Project) -> dict[str, Any]:
    """For `missions/dry_run.html`."""
    checks = project.checks.filter(stage=Check.Stage.DRY_RUN, created_at__gte=project.dry_run.requested_at)
    return {"project": project, "tried": checks.defer("output").order_by("pk")}


@page
def new(request: HttpRequest) -> HttpResponse:
    return render(request, "missions/project_new.html")


@action
def survey(request: HttpRequest) -> HttpResponse:
    asked = parse(Repository, {name: request.POST.get(name, "").strip() for name in Repository.model_fields})
    found = survey_repository(asked.repo, asked.branch, by=OPERATOR)
    context = {"project": found, "form": NewForm(initial=vars(found)), "welcome": "welcome" in request.POST}
    return render(request, "missions/survey.html", context)


@action
def create(request: HttpRequest) -> Go:
    valid(form := NewForm(request.POST))
    project = save_project(form.instance, by=OPERATOR)
    url = reverse("welcome") if "welcome" in request.POST else reverse("project", args=[project.pk])
    return Go(url, f"Added {project}.")


@page
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    project = Project.objects.get(pk=pk)
    context = {"project": project, "form": ProjectForm(instance=project), "secrets": sorted(project.secrets)}
    return render(request, "missions/project_form.html", context)


@action
def save(request: HttpRequest, pk: int) -> Go:
    valid(form := ProjectForm(request.POST, instance=Project.objects.get(pk=pk)))
    return Go(reverse("project", args=[pk]), f"Saved {save_project(form.instance, by=OPERATOR)}.")


@action
def secret(request: HttpRequest, pk: int) -> str:
    """Without a value, the secret is removed."""
    project, given = Project.objects.get(pk=pk), valid(SecretForm(request.POST))
    if "value" in request.POST:
        project.secrets[given["variable"]] = given["value"]
    else:
        project.secrets.pop(given["variable"], None)
    save_project(project, by=OPERATOR)
    return f"{'Stored' if 'value' in request.POST else 'Removed'} {given['variable']}."


@action
def rehearse(request: HttpRequest, pk: int) -> str:
    request_dry_run(Project.objects.get(pk=pk), by=OPERATOR)
    return "Started a dry run."


@action
def promote(request: HttpRequest, pk: int) -> str:
    project = integration.promote(Project.objects.get(pk=pk), by=OPERATOR)
    return f"Promoting {project.integration_branch} to {project.branch}."


@action
def staff(request: HttpRequest, pk: int) -> str:
    return f"{staff_project(Project.objects.get(pk=pk), by=OPERATOR)} has an author and a reviewer."


@action
def delete(request: HttpRequest, pk: int) -> Go:
    remove(project := Project.objects.get(pk=pk), by=OPERATOR)
    return Go(reverse("projects"), f"Removed {project}.")
