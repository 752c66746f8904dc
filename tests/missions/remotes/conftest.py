import pytest
from django.utils import timezone

from missions.models import Handover, Integration
from tests.factories import make_agent, make_project
from tests.fakes.github_repository import Hosted

FILES = {"README.md": "Hello\n", "check.sh": "test ! -e broken\n"}
# It runs the lines of its prompt that begin with "attempt N:", or else leaves a file. It saves later prompts.
SCRIPTED = r"""prompt=$(cat); n=$MISSIONCONTROL_ATTEMPT
script=$(printf '%s\n' "$prompt" | sed -n "s/^attempt $n: //p")
eval "${script:-echo $n > task-$MISSIONCONTROL_TASK_ID-$n}"
test $n = 1 || printf '%s' "$prompt" > prompt-$n
"""


@pytest.fixture
def hosted(tmp_path):
    return Hosted(tmp_path, FILES)


@pytest.fixture
def github(tmp_path):
    from tests.fakes.github import FakeGitHub

    with FakeGitHub(tmp_path, FILES) as github:
        yield github


@pytest.fixture
def register(workers):
    """A project with an author, after its dry run."""

    def register(remote, **fields):
        project = make_project(remote.person, **{"repo": remote.url, "dry_run": True} | fields)
        make_agent(project, command=SCRIPTED, max_concurrent_runs=3)
        workers.drain()
        return project

    return register


@pytest.fixture
def poll(workers):
    """Let the time until the next look pass."""

    def poll():
        for model in (Handover, Integration):
            model.objects.update(look_at=timezone.now())
        workers.run("missions.jobs.keep_schedules")

    return poll
