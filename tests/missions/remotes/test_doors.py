"""Promoting, undoing and scorecards from the dashboard and the command line."""

from datetime import timedelta

import pytest

from ceo.reports import word_briefing
from missions.models import Task
from tests.doors.test_commands import cli  # noqa: F401  A fixture.
from tests.factories import make_agent, make_project

pytestmark = pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")


@pytest.fixture
def mission(workers, repository, api):
    """It has landed on an integration branch."""
    project = make_project(repository, name="shop", integration_branch="night", dry_run=True)
    make_agent(project, name="Tony", command="echo Agent > README.md")
    mission = api.post("/api/missions", project=project.pk, title="Greet", steps=["Say hello"])
    api.post(f"/api/missions/{mission['id']}/approve")
    workers.drain()
    return mission


def test_the_dashboard_promotes_reverts_and_scores(mission, dashboard, workers, repository):
    project, revert = f"/projects/{mission['project']}", f"/missions/{mission['id']}/revert"
    assert "Promote to main" in dashboard.get(project).text
    assert revert in dashboard.get("/recap").text and revert in dashboard.get(f"/missions/{mission['id']}").text

    assert dashboard.post(f"{project}/promote").status_code == 200
    workers.drain()
    assert dashboard.post(revert, {"note": "Too bold."}).status_code == 200
    workers.drain()

    assert (repository.read("README.md"), repository.git("show", "night:README.md")) == ("Agent\n", "Hello")
    assert "was promoted to main" in dashboard.get(project).text
    assert 'hx-get="/scorecards"' in dashboard.get("/team").text and "100%" in dashboard.get("/scorecards").text
    assert "100% first try, 0 rejected, 1 reverted" in word_briefing("weekly", timedelta(days=7))


def test_the_command_line_promotes_reverts_and_scores(mission, cli, workers, repository):  # noqa: F811
    assert "was promoted to main" in cli("project", "promote", "shop").output
    said = cli("mission", "revert", mission["id"]).output
    workers.drain()
    assert str(Task.objects.exclude(reverts=None).get(status="done").pk) in said
    assert cli("team", "scorecards").output.splitlines()[1].split()[:5] == ["Tony", "1", "0", "$0.00", "100%"]

    cli("agent", "edit", "Tony", "--set", "worker_enabled=false")
    repository.commit({"README.md": "Person\n"})
    assert "conflict in README.md" in cli("project", "promote", "shop", status=1).output
