from dataclasses import asdict
from typing import Any

from django.db.models import F
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agents.api.editable import Editable
from agents.models import Project
from missioncontrol.rest.resources import Shape
from missioncontrol.validation import Input, Text, parse
from missions.dry_runs import request_dry_run
from missions.models import DryRun
from missions.projects import save_project, staff_project, survey_repository
from missions.remotes.integration import promote


class ProjectSerializer(Shape):
    dry_run_status = serializers.ChoiceField(DryRun.Status.choices, read_only=True)
    dry_run_report = serializers.CharField(read_only=True)
    integration_report = serializers.CharField(read_only=True, allow_null=True)
    promoting = serializers.CharField(read_only=True, allow_null=True, help_text="The commit, until it has an outcome.")
    promoted = serializers.CharField(
        read_only=True, allow_null=True, help_text="The commit, if the last one succeeded."
    )
    promotion_report = serializers.CharField(read_only=True, allow_null=True)

    class Meta:
        model = Project
        fields = "__all__"
        extra_kwargs = {"secrets": {"write_only": True}, "github_token": {"write_only": True}}


class Repository(Input):
    repo: Text
    branch: Text = ""


class Promotion(Input):
    commit: Text = ""


class Projects(Editable):
    queryset = Project.objects.all()
    serializer_class = ProjectSerializer
    filterset_fields = ["name", "repo"]
    computed = {
        "dry_run_status": F("dry_run__status"),
        "dry_run_report": F("dry_run__report"),
        "integration_report": F("integration__report"),
        **{name: F(f"integration__{name}") for name in ("promoting", "promoted", "promotion_report")},
    }

    def save(self, row: Project, related: dict[str, Any]) -> None:
        save_project(row, by=self.actor)

    @extend_schema(request=Repository, responses=dict[str, Any])
    @action(["POST"], detail=False)
    def survey(self, request: Request) -> Response:
        """Look at a repository without registering it, and suggest its name, branch, set-up and check."""
        asked = parse(Repository, request.data)
        return Response(asdict(survey_repository(asked.repo, asked.branch, by=self.actor)))

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def staff(self, request: Request, pk: str) -> Response:
        """See that the project has an author and a reviewer."""
        return self.answer(staff_project(Project.objects.get(pk=pk), by=self.actor))

    @extend_schema(request=None)
    @action(["POST"], detail=True, url_path="dry-run")
    def dry_run(self, request: Request, pk: str) -> Response:
        """Try the worktree, set-up and checks again."""
        project = Project.objects.get(pk=pk)
        request_dry_run(project, by=self.actor)
        return self.answer(project)

    @extend_schema(request=Promotion)
    @action(["POST"], detail=True)
    def promote(self, request: Request, pk: str) -> Response:
        """Start merging the integration branch into the main one. With `commit`, only if that is still its tip."""
        commit = parse(Promotion, request.data).commit
        return self.answer(promote(Project.objects.get(pk=pk), commit=commit, by=self.actor))
