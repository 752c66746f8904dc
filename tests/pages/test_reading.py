from django.db import connection
from django.test.utils import CaptureQueriesContext

from missions.models import Task
from tests.factories import make_task
from tests.scene import add_run

# Four of each page's queries are the session, the user, the time zone and the overview.
PAGES = {
    "/": (10, "Stream the invoice export"),
    "/inbox": (14, "Should expired carts be deleted"),
    "/inbox?kind=failed": (5, "Fix the flaky checkout test"),
    "/recap": (10, "approved by the operator"),
    "/tasks": (12, "Upgrade the payment client"),
    "/tasks?view=list": (7, "Rate-limit the login endpoint"),
    "/tasks/new": (8, "storefront"),
    "/tasks/backlog": (6, "storefront"),
    "/tasks/{review}": (14, "Clients that retry"),
    "/tasks/{review}/edit": (7, "Throttle the public search API"),
    "/tasks/{landed}?tab=checks": (11, "sh check.sh"),
    "/tasks/{running}?tab=runs": (10, "Execution by Linus"),
    "/runs/{run}": (5, "claude-sonnet"),
    "/runs/{run}/steps": (6, "billing/export.py"),
    "/runs/{run}/packets": (5, "You are Linus."),
    "/recovery-cases/{case}": (7, "shop/cart.py"),
    "/activity": (5, "was approved by the operator"),
}


def count_queries(dashboard, scene):
    counts = {}
    for path in PAGES:
        with CaptureQueriesContext(connection) as queries:
            response = dashboard.get(path.format(**{name: row.pk for name, row in vars(scene).items()}))
        assert response.status_code == 200, path
        counts[path] = len(queries)
    return counts


def test_each_page_shows_its_subject_in_a_number_of_queries_that_does_not_grow(dashboard, scene):
    for path, (_, text) in PAGES.items():
        assert text in dashboard.get(path.format(**{name: row.pk for name, row in vars(scene).items()})).text, path
    pinned = {path: queries for path, (queries, _) in PAGES.items()}
    assert count_queries(dashboard, scene) == pinned

    for status in Task.Status.values * 2:
        task = make_task(scene.project)
        Task.objects.filter(pk=task.pk).update(status=status, author=scene.ada, finished_at=scene.landed.finished_at)
        add_run(task, scene.ada, status="running")
        add_run(scene.review, scene.ada, status="failed")
        scene.review.depends_on.add(task)

    assert count_queries(dashboard, scene) == pinned
