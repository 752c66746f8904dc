"""Registering a repository, changing it and staffing it."""

import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.db import transaction

from agents.access.permissions import require_operator
from agents.memory.notes import reattach_notes
from agents.models import Agent, Project
from agents.money.budgets import set_daily_cap
from agents.team import save_agent
from missioncontrol.actor import Actor
from missioncontrol.database import lock_until_commit
from missioncontrol.errors import Invalid, Refused
from missioncontrol.queue import wake_waiting_work
from missioncontrol.validation import save_valid
from missioncontrol.wording import word
from missions.commands import require_strict
from missions.dry_runs import TRIED_FIELDS, request_dry_run
from missions.git import Clone, GitError, Source, inspect_source
from missions.models import Task
from missions.remotes.settings import apply_landing, check_landing, check_landing_fits, is_redirected
from missions.suggestions import suggest_commands
from missions.tasks.approval import reconsider_approvals
from notifications.events import record_event
from notifications.kinds import Kind


@dataclass(frozen=True)
class Survey:
    """What registering a repository would start from."""

    name: str
    repo: str
    branch: str
    remote: bool
    setup_command: str
    check_command: str


def survey_repository(repo: str, branch: str = "", *, by: Actor) -> Survey:
    require_operator(by, "registers projects")
    source = _inspect(repo, branch)
    with tempfile.TemporaryDirectory(dir=settings.HOME.projects) as folder:
        clone = Clone(Path(folder), source.location, source.branch)
        try:
            suggested = suggest_commands(clone.files(clone.tip()))
        except GitError as error:
            raise Invalid(repo=str(error)) from None
    name = Path(source.location.rpartition(":")[2]).name.removesuffix(".git")
    return Survey(name, source.location, source.branch, source.remote, suggested.setup_command, suggested.check_command)


def _inspect(repo: str, branch: str) -> Source:
    try:
        return inspect_source(repo, branch)
    except GitError as error:
        raise Invalid(repo=str(error)) from None


def save_project(project: Project, *, by: Actor) -> Project:
    """Register or change a project. Changing how it is built or checked starts a new dry run."""
    require_operator(by, "registers and changes projects")
    stored = project.catch_up()
    if stored is None or (stored.repo, stored.branch) != (project.repo, project.branch):
        source = _inspect(project.repo, project.branch)
        project.repo, project.branch = source.location, source.branch
    check_landing(project, stored)
    with transaction.atomic():
        lock_until_commit("team")
        stored = project.catch_up()  # Again, since asking git took time.
        check_landing_fits(project)
        if stored is None:
            _refuse_twin(project)
        elif is_redirected(project, stored) and stored.tasks.filter(status__in=Task.OPEN).exclude(author=None).exists():
            raise Refused(f"{stored} has tasks under way. Let them land or cancel them before it moves.")
        save_valid(project)
        for name in ("setup_command", "check_command"):
            require_strict(name, getattr(project, name))
        if stored and stored.review != project.review:
            reconsider_approvals(project)
        apply_landing(project, stored)
        set_daily_cap(project)
        reattach_notes(project)
        record_event(Kind.PROJECT_SAVED, f"Saved the project {project}.", about=project, by=by)
        if stored is None or any(getattr(stored, name) != getattr(project, name) for name in TRIED_FIELDS):
            request_dry_run(project, by=by)
        wake_waiting_work()
    return project


def _refuse_twin(project: Project) -> None:
    if twin := Project.objects.filter(repo=project.repo, name__iexact=project.name).first():
        edit = f"missioncontrol project edit {shlex.quote(twin.name)}"
        advice = f"Change that project with `{edit}`, or give another name to add a second one."
        raise Invalid(name=f"{twin.repo} is already registered as {twin}. {advice}")


@transaction.atomic
def staff_project(project: Project, *, by: Actor) -> Project:
    """See that the project has an author and a reviewer, using the team's own or hiring plain ones."""
    require_operator(by, "staffs projects")
    lock_until_commit("team")
    team = list(Agent.objects.filter(worker_enabled=True).order_by("pk").prefetch_related("projects"))
    for role, reviews in (("Builder", False), ("Reviewer", True)):
        able = [agent for agent in team if agent.is_reviewer == reviews]
        if any(project in agent.projects.all() for agent in able):
            continue
        able = [agent for agent in able if agent.runtime != Agent.Runtime.COMMAND and agent.type != Agent.Type.LEAD]
        agent = next(iter(able), None) or Agent.objects.filter(name__iexact=role).first()
        if agent is None:
            identity = word(f"missions/default_{role.lower()}.txt")
            agent = save_agent(Agent(name=role, role=role.lower(), identity=identity, max_concurrent_runs=3), by=by)
        agent.projects.add(project)
    wake_waiting_work()
    return project
