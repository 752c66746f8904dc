"""Every page, empty and full, wide and on a phone, light and dark. It takes minutes, so it runs only when asked to."""

import os

import pytest
from django.template.loader import render_to_string

from agents.models import Project
from agents.policies import POLICIES
from ceo.briefings import write_briefing
from missions.models import Handover, Integration, Task
from tests.browser.looking import PHONE, WIDE, open_live, scrolls_sideways, serious_violations
from tests.chat.scene import set_chat_scene
from tests.factories import make_project, make_task
from tests.pages.organisation import list_paths, organise
from tests.scene import set_scene

FOLDER = os.environ.get("PYTEST_SCREENSHOTS")
SECTIONS = """
/ /inbox /recap /briefings /missions /missions/new /tasks /tasks?view=list /tasks/new /tasks/backlog /chat
/conversations/new /team /team/file /agents/new /projects /projects/new /costs /activity /vault /vault/new /routines
/routines/new /artifacts /search /search?q=cart /settings /settings/providers/new /settings/tokens /settings/telegram
/welcome
"""

pytestmark = pytest.mark.skipif(not FOLDER, reason="Set PYTEST_SCREENSHOTS to a folder.")


def photograph(page, name):
    """Returns what is wrong with the page, as far as a program can tell."""
    faults = []
    for size, viewport in (("phone", PHONE), ("wide", WIDE)):
        page.set_viewport_size(viewport)
        faults += [(name, size, "scrolls sideways")] * scrolls_sideways(page)
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=f"{FOLDER}/{name}.{size}.{scheme}.png", full_page=True, caret="initial")
            if (size, scheme) in (("phone", "dark"), ("wide", "light")):
                faults += [(name, size, *violation) for violation in serious_violations(page)]
    return faults


def tour(page, state, paths):
    faults = []
    for path in dict.fromkeys(paths):
        open_live(page, path)
        faults += photograph(page, state + path.replace("/", "_").replace("?", "-"))
    return faults


def test_empty_pages(page):
    assert not tour(page, "empty", [*SECTIONS.split(), "/tasks/999"])


def test_pages_outside_the_shell(visitor):
    faults = []
    for name in ("login", "nowhere"):
        visitor.goto(f"/{name}")
        faults += photograph(visitor, f"outside_{name}")
    visitor.route("**/broken", lambda route: route.fulfill(content_type="text/html", body=render_to_string("500.html")))
    visitor.goto("/broken")

    assert not faults + photograph(visitor, "outside_error")


def test_full_pages(page, workers, repository):
    scene = organise(set_scene(workers, repository))
    write_briefing("morning")
    paths = [
        *SECTIONS.split(),
        *list_paths(scene).values(),
        f"/runs/{scene.run.pk}",
        f"/recovery-cases/{scene.case.pk}",
    ]
    paths += [f"/settings/policies/{name}" for name in POLICIES]
    for task in (scene.landed, scene.review, scene.running, scene.queued, scene.question, scene.failed):
        paths.append(f"/tasks/{task.pk}")
    for part in ("?tab=changes", "?tab=checks", "?tab=runs"):
        paths += [f"/tasks/{task.pk}{part}" for task in (scene.review, scene.queued)]

    assert not tour(page, "full", [*paths, f"/tasks/{scene.review.pk}/edit"])


def test_pages_of_the_admin_and_the_api(page, workers, repository):
    scene, faults = set_scene(workers, repository), []
    for path in ("/admin/", "/admin/missions/task/", f"/admin/missions/task/{scene.review.pk}/change/", "/api/docs"):
        page.goto(path)
        faults += photograph(page, "tools" + path.replace("/", "_"))

    assert not faults


def test_pages_of_a_project_with_a_remote(page, workers, repository):
    project = make_project(repository, name="storefront")
    task = make_task(project, "Throttle the public search API")
    workers.lose_jobs()
    remote = {"repo": "https://github.com/example/storefront.git", "landing": "pull_request"}
    Project.objects.update(integration_branch="agents", **remote)
    Integration.objects.create(project=project, report="agents is 3 commits ahead of main, and has all of it.")
    url = "https://github.com/example/storefront/pull/41"
    Handover.objects.create(task=task, branch="task-1", as_pull_request=True, number=41, url=url)
    Task.objects.update(status="merging", why_waiting=f"Waiting for pull request {url} to be merged.")

    assert not tour(page, "remote", [f"/projects/{project.pk}", f"/tasks/{task.pk}"])


def test_chat_pages(page, workers, repository, model_server):
    scene = set_chat_scene(workers, repository, model_server)
    paths = ["/chat", *(f"/conversations/new?kind={kind}" for kind in ("briefing", "channel", "roundtable"))]
    paths += [f"/conversations/{row.pk}" for row in (scene.briefing, scene.task_chat, scene.channel, scene.roundtable)]

    assert not tour(page, "chat", [*paths, f"/messages/{scene.handoff.pk}", f"/messages/{scene.reply.pk}"])
