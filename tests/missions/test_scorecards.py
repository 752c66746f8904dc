from datetime import timedelta
from decimal import Decimal

from django.utils import timezone

from agents.models import Run
from missions.models import Attempt, Review, Task
from tests.factories import make_agent, make_project, make_task


def ended(project, status, *attempts, minutes=10, days_ago=0):
    """A task with attempts of (agent, model, dollars, ending)."""
    task, end = make_task(project), timezone.now() - timedelta(days=days_ago)
    for number, (agent, model, cost, ending) in enumerate(attempts, 1):
        fields = {"agent": agent, "model": model, "cost_usd": cost, "ending": ending, "status": "succeeded"}
        run = Run.objects.create(kind="execution", budget_ids=[], allowance_id=task.allowance_id, **fields)
        Attempt.objects.create(task=task, number=number, run=run, open=False)
    Run.objects.filter(attempt__task=task).update(created_at=end - timedelta(minutes=minutes))
    Task.objects.filter(pk=task.pk).update(status=status, finished_at=end)
    return task


def test_each_agent_and_model_answers_for_its_own_work(workers, repository, api):
    project, other = make_project(repository), make_project(repository)
    tony = make_agent(project, name="Tony", command="true")
    good = ended(project, "done", (tony, "small", 1, "rate_limit"), (tony, "small", 1, "finished"), minutes=10)
    redone = ended(project, "done", (tony, "small", 1, "finished"), (tony, "small", 1, "finished"), minutes=30)
    ended(project, "failed", (tony, "small", 2, "stuck"))
    ended(project, "cancelled", (tony, "small", 1, "finished"))
    ended(project, "done", (tony, "small", 1, "error"), (tony, "large", 9, "finished"))
    ended(project, "done", (tony, "small", 100, "finished"), days_ago=31)
    for approved in (False, False, True):
        Review.objects.create(task=redone, reviewer="Rita", approved=approved)
    Task.objects.filter(pk=make_task(project).pk).update(reverts=good)
    Task.objects.filter(pk=make_task(project).pk).update(reverts=redone, status="cancelled")

    small, large = api.get("/api/scorecards")["results"]

    assert (small["model"], small["landed"], small["failed"], Decimal(small["cost_per_landed_usd"])) == (
        "small",
        2,
        1,
        4,
    )
    assert (small["first_attempt_success"], small["review_rejections"], small["reverts"]) == (0.25, 2, 1)
    assert small["median_seconds_to_land"] == 20 * 60
    assert (large["landed"], Decimal(large["cost_per_landed_usd"]), large["first_attempt_success"]) == (1, 9, None)
    assert api.get("/api/scorecards", days=40)["results"][0]["landed"] == 3
    assert api.get("/api/scorecards", project=other.pk)["results"] == []
    assert api.send("get", "/api/scorecards?days=0").status_code == 400
