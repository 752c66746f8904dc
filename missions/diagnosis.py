"""What `missioncontrol doctor` tries."""

import shutil

from agents.diagnosis import check_programs, check_provider, check_sandbox, check_team
from agents.models import Provider
from agents.team import read_provider_variables
from missioncontrol.health import Part, parts
from missions.git import GitError
from missions.git.source import require_recent_git
from missions.models import DryRun


def diagnose_instance() -> list[Part]:
    failed = DryRun.objects.filter(status=DryRun.Status.FAILED).select_related("project")
    advice = "Its dry run failed. Read why with `missioncontrol project show`, fix that, and run `project dry-run`."
    projects = [Part(f"project {dry_run.project}", False, advice) for dry_run in failed]
    return [*parts(), check_git(), check_sandbox(), check_programs(), *check_team(), *projects]


def diagnose_machine() -> list[Part]:
    """Without the database, the only providers that can be tried are those in the environment."""
    providers = [Provider(name=name, kind=kind, **values) for name, kind, values in read_provider_variables()]
    return [check_git(), check_sandbox(), check_programs(), *map(check_provider, providers)]


def check_git() -> Part:
    if not shutil.which("git"):
        return Part("git", False, "There is no git on the PATH. Install it with your system's package manager.")
    try:
        return Part("git", True, f"This is {require_recent_git()}.")
    except GitError as error:
        return Part("git", False, str(error))
