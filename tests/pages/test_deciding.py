from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from agents.models import Budget, Guidance
from agents.money.budgets import ExecutionLimits, set_limit
from ceo.inbox import WAITING
from ceo.overview import read_overview
from ceo.recap import last_looked, read_recap
from missions.models import Task
from tests.factories import fresh, make_agent, make_project, make_task, set_limits


def test_everything_in_the_inbox_can_be_decided_there(dashboard, scene):
    assert all(read_overview().inbox.values())

    for path, data in {
        f"/tasks/{scene.question.pk}/answer": {"option": "Keep", "note": "For a year."},
        f"/tasks/{scene.review.pk}/approve": {"commit": scene.review.work_commit},
        f"/inbox/proposals/{scene.mission.pk}/reject": {"note": "Not now."},
        f"/inbox/requests/{scene.request.pk}/approve": {},
        f"/inbox/caps/{WAITING['caps'].get().pk}/raise": {"amount": "4"},
        f"/inbox/allowances/{WAITING['allowances'].get().allowance_id}/refill": {},
        f"/tasks/{scene.blocked.pk}/retry": {},
        f"/recovery-cases/{scene.case.pk}/acknowledge": {},
        f"/tasks/{scene.failed.pk}/cancel": {},
    }.items():
        response = dashboard.post(path, data)
        assert response.status_code == 200, response.text

    assert "Nothing needs you" in dashboard.get("/inbox").text
    assert Guidance.objects.get(subject=scene.question.subject).text.endswith("Keep\n\nFor a year.")
    assert (fresh(scene.queued).status, fresh(scene.linus).max_daily_usd) == ("cancelled", 4)


def test_a_verdict_needs_the_commit_that_is_the_work_now(dashboard, scene):
    path = f"/tasks/{scene.review.pk}/approve"

    assert dashboard.post(path, {"commit": ""}).status_code == 400
    assert "has changed since" in dashboard.post(path, {"commit": "0" * 40}).json()["detail"]
    assert dashboard.get(f"/tasks/{scene.review.pk}/diff?commit={'0' * 40}").status_code == 409
    assert fresh(scene.review).status == "in_review"


def test_the_recap_tells_what_landed_until_it_is_marked_as_read(dashboard, scene, workers, repository):
    (part,) = read_recap(last_looked()).projects
    (landed,) = part.done
    assert (landed, landed.checked, landed.reviewer, landed.reverted) == (scene.landed, True, "the operator", False)
    assert (part.failed, part.spend_usd) == ([scene.failed], Decimal("0.42"))
    assert part.left == {"queued": 1, "running": 1, "in_review": 1, "blocked": 2}

    dashboard.post(f"/tasks/{landed.pk}/revert")
    workers.drain()
    dashboard.post("/recap/read")

    assert repository.read("README.md") == "Hello\n"
    assert read_recap(last_looked()).done_count == 0
    assert [task.reverted for task in read_recap(timezone.now() - timedelta(days=1)).projects[0].done] == [False, True]


@pytest.mark.parametrize(
    ("key", "unit", "amount", "setting"),
    [
        ("day:work", "usd", 20, "max_daily_usd"),
        ("day:work", "tokens", 40_000_000, "max_daily_tokens"),
        ("month", "usd", 600, "max_monthly_usd"),
    ],
)
def test_raising_a_standing_cap_changes_the_setting_behind_it(dashboard, key, unit, amount, setting):
    set_limits()
    Budget.objects.filter(key=key).update(exhausted=unit)
    path = f"/inbox/caps/{Budget.objects.get(key=key).pk}/raise"

    assert f'value="{amount}' in dashboard.get("/inbox").text
    assert "amount" in dashboard.post(path, {"amount": amount // 2}).json()["fields"]
    dashboard.post(path, {"amount": amount})

    assert getattr(ExecutionLimits.current(), setting) == amount
    assert read_overview().needs_you == 0
    assert dashboard.post(path, {"amount": amount * 2}).status_code == 409


def test_a_task_that_its_own_cap_blocked_goes_on_when_that_is_raised(dashboard, workers, repository):
    project = make_project(repository)
    make_agent(project, command="echo hi > greeting.txt")
    task = make_task(project)
    set_limit(task.budget_id, Decimal(1))
    Budget.objects.filter(pk=task.budget_id).update(exhausted="usd")
    Task.objects.filter(pk=task.pk).update(status="blocked", held_by=task.budget_id)
    path = f"/inbox/caps/{task.budget_id}/raise"

    assert path in dashboard.get("/inbox").text
    dashboard.post(path, {"amount": "2"})
    workers.drain()

    assert fresh(task).status == "done"


def test_editing_changes_only_what_was_changed_and_can_lift_the_cap(dashboard, workers, repository):
    task = make_task(make_project(repository), "Old", description="One\nTwo", tags=["a", "b"], max_usd=10)
    shown = {"title": "Old", "description": "One\r\nTwo", "priority": "medium", "tags": "a, b", "max_usd": "10"}
    form = {f"initial-{name}": value for name, value in shown.items()} | shown | {"title": "New", "max_usd": ""}

    assert dashboard.post(f"/tasks/{task.pk}/save", form).json()["go"] == f"/tasks/{task.pk}"

    task = fresh(task)
    assert (task.title, task.description, task.tags, task.budget.usd_limit) == ("New", "One\nTwo", ["a", "b"], None)
    assert "was edited: title, max_usd." in dashboard.get("/activity").text


def test_a_pasted_backlog_is_previewed_and_added_once(dashboard, workers, repository):
    pasted = {"project": make_project(repository).pk, "text": "- [ ] Fix login\n- [x] Old news\n- [ ] Add search"}

    assert "2 of 3 would be added" in dashboard.post("/tasks/backlog/preview", pasted).text
    assert not Task.objects.exists()
    assert dashboard.post("/tasks/backlog/add", pasted).json()["detail"] == "Added 2 of 3 as tasks."
    assert dashboard.post("/tasks/backlog/add", pasted).status_code == 409


def test_tasks_are_filtered_and_paged(dashboard, workers, repository):
    project, other = make_project(repository), make_project(repository)
    tasks = [make_task(project, f"Tidy 100% of part {number}", force=True) for number in range(52)]
    stray = make_task(other, "Something else")

    def listed(query):
        return [row["pk"] for row in dashboard.get(f"/tasks?view=list&{query}").context["page"].rows]

    older = dashboard.get(f"/tasks?view=list&project={project.pk}").context["page"].older
    assert listed(f"project={project.pk}&before={older}") == [tasks[1].pk, tasks[0].pk]
    assert listed("q=51+TIDY+100%25") == [tasks[51].pk]
    assert listed(f"q=%23{stray.pk}") == listed(f"project={other.pk}&status=open") == [stray.pk]
    assert listed("status=stuck") == []


def test_a_recovery_case_keeps_the_chosen_files_and_its_task_goes_on(dashboard, workers, repository):
    set_limits(max_attempts=1)
    project = make_project(repository)
    make_agent(project, command="test -e good || { echo 1 > good; echo 2 > half; exit 1; }")
    task = make_task(project)
    workers.drain()
    path = f"/recovery-cases/{WAITING['cases'].get().pk}"

    assert 'value="half"' in dashboard.get(path).text
    assert "task" in dashboard.post(f"{path}/attach", {"task": task.pk}).json()["fields"]
    assert "agent" in dashboard.post(f"{path}/reassign", {"agent": 0}).json()["fields"]
    assert dashboard.post(f"{path}/keep", {"paths": ["good"]}).json()["detail"] == "Kept 1 of 2 files."
    workers.drain()

    assert [(repository.path / name).exists() for name in ("good", "half")] == [True, False]
