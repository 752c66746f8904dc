"""Checking and applying how a project lands."""

from django.db.models.functions import Now

from agents.models import Project
from missioncontrol.errors import Invalid, Refused
from missions.git.branches import is_branch_name
from missions.git.source import is_remote
from missions.github.address import address_of, settle_address
from missions.github.client import connect
from missions.models import Integration
from missions.remotes.integration import create_integration_branch
from missions.remotes.offering import OPEN

DESTINATION = ("repo", "branch", "landing", "integration_branch")
LANDING_FIELDS = ("landing", "integration_branch", "github_api_url", "github_token")


def check_landing(project: Project, stored: Project | None) -> None:
    check_landing_fits(project)
    if project.integration_branch and not is_branch_name(project.integration_branch):
        raise Invalid(integration_branch="Give a valid branch name.")
    settle_address(project, stored)


def check_landing_fits(project: Project) -> None:
    """Whether the fields go together. It calls no git, so it can be repeated under the project's lock."""
    if project.landing == Project.Landing.PULL_REQUEST and not is_remote(project.repo):
        raise Invalid(landing="Pull requests need the repository's URL on GitHub, and this is a folder.")
    if name := project.integration_branch:
        if project.landing != Project.Landing.MERGE:
            raise Invalid(integration_branch="An integration branch goes with landing by merge only.")
        if name == project.branch:
            raise Invalid(integration_branch=f"Give a branch other than {project.branch}.")


def is_redirected(project: Project, stored: Project) -> bool:
    return any(getattr(stored, name) != getattr(project, name) for name in DESTINATION)


def apply_landing(project: Project, stored: Project | None) -> None:
    """In the transaction that saves the project."""
    handovers = OPEN.filter(task__project=project)
    if stored and is_redirected(project, stored):
        if pull := handovers.filter(as_pull_request=True).first():
            raise Refused(f"The {pull} is still open. Merge or close it before {stored} lands elsewhere.")
        Integration.objects.filter(project=project).delete()
    handovers.update(look_at=Now(), active_at=Now())  # A new token frees the tasks that the old one blocked.
    if project.integration_branch:
        Integration.objects.get_or_create(project=project)


def prepare_landing(project: Project) -> None:
    """The dry run's part: find out before any money is spent whether work could be delivered."""
    if project.integration_branch:
        create_integration_branch(project)
    if project.landing == Project.Landing.PULL_REQUEST:
        with connect(address_of(project)) as github:
            github.require_access(project.branch)
