from datetime import timedelta
from decimal import Decimal

import pytest
import time_machine
from django.db import connection
from django.db.models import Sum
from django.utils import timezone

from agents.models import Budget, Charge, Provider, Run
from agents.policies import change_policy
from agents.team import remove, save_agent
from missioncontrol.actor import OPERATOR
from missions.models import Task
from missions.planning.factory import NewMission, propose_mission
from missions.projects import save_project
from missions.tasks.decisions import TaskChanges, edit_task
from missions.tasks.factory import FactoryLimits
from notifications.models import Event
from tests.factories import fresh, make_agent, make_project, make_provider, make_task, set_limits
from tests.fakes.model_server import call, fail

SUBMIT = call("submit", summary="Done.")


def finish_from_now_on(model_server):
    model_server.respond(lambda seen: SUBMIT if seen.tool_results else call("shell", command="mktemp fileXXXXXX"))


def test_fifty_runs_at_once_on_a_model_that_never_stops_stay_under_the_cap(workers, project, provider, endless_model):
    set_limits(max_daily_usd=1, max_concurrent_runs=50)
    make_agent(project, provider=provider, model="fake-model", max_concurrent_runs=50)
    for _ in range(50):
        make_task(project)

    workers.drain(timeout=180)
    workers.sweep()

    assert Run.objects.count() == 50
    assert Decimal("0.85") < endless_model.dollars(3, 15) <= 1
    assert Charge.objects.aggregate(usd=Sum("usd"))["usd"] == endless_model.dollars(3, 15)
    assert not Budget.objects.exclude(usd_reserved=0, tokens_reserved=0).exists()
    assert Event.objects.filter(kind="spend_cap_reached").count() == 1
    assert {(task.status, task.failures, "cap" in task.why_waiting) for task in Task.objects.all()} == {
        ("queued", 0, True)
    }


@pytest.mark.parametrize("release", ["raise", "next day"])
def test_work_held_by_the_daily_cap_resumes_by_itself(workers, project, builder, endless_model, release):
    set_limits(max_daily_usd="0.10")
    task = make_task(project)
    workers.drain()
    assert "cap" in fresh(task).why_waiting
    finish_from_now_on(endless_model)

    if release == "raise":
        set_limits(max_daily_usd=1)
        workers.drain()
    else:
        with time_machine.travel(timezone.now() + timedelta(days=1)):
            workers.sweep()

    assert fresh(task).status == "done"


@pytest.mark.parametrize("cap", ["run", "task"])
def test_a_task_that_reaches_its_own_cap_waits_until_that_is_raised(workers, project, builder, endless_model, cap):
    set_limits(max_run_usd="0.10" if cap == "run" else 2)
    task = make_task(project, max_usd="0.10" if cap == "task" else None)
    workers.drain()
    workers.sweep()
    assert (fresh(task).status, Run.objects.count()) == ("blocked", 1)
    assert 0 < endless_model.dollars(3, 15) <= Decimal("0.10")
    finish_from_now_on(endless_model)

    if cap == "run":
        set_limits(max_run_usd=1)
    else:
        edit_task(task.pk, TaskChanges(max_usd=1), by=OPERATOR)
    workers.drain()

    assert fresh(task).status == "done"


def test_one_agents_cap_does_not_hold_another(workers, project, provider, model_server):
    finish_from_now_on(model_server)
    poor = make_agent(project, name="Poor", provider=provider, model="fake-model", max_daily_usd=0)
    rich = make_agent(project, provider=provider, model="fake-model")
    held, free = make_task(project, assignee=poor.pk), make_task(project, assignee=rich.pk)

    workers.drain()

    assert "Poor" in fresh(held).why_waiting
    assert fresh(free).status == "done"


def test_an_unknown_model_is_unpriced_and_the_token_cap_stops_it(workers, project, endless_model):
    set_limits(max_daily_tokens=30_000)
    make_agent(project, provider=make_provider(endless_model, "openai_compatible"), model="fake-model")
    task = make_task(project)

    workers.drain()

    run = Run.objects.get()
    assert (run.unpriced, run.cost_usd, run.ending) == (True, 0, "cap")
    assert 10_000 < run.input_tokens + run.output_tokens <= 30_000
    assert "tokens" in fresh(task).why_waiting


def test_a_weekly_rate_limit_holds_everyone_with_one_notice_and_uses_no_attempt(
    workers, project, provider, model_server
):
    set_limits(max_attempts=1, max_concurrent_runs=10)
    model_server.respond(lambda _: fail(429, "Weekly limit reached.", {"retry-after": "400000"}))
    tasks = [make_task(project, assignee=make_agent(project, model="fake-model").pk) for _ in range(10)]
    workers.drain()
    workers.sweep()
    assert all("rate limit" in fresh(task).why_waiting for task in tasks)
    assert (len(model_server.requests), Event.objects.filter(kind="rate_limited").count()) == (10, 1)

    finish_from_now_on(model_server)
    Provider.objects.update(paused_until=timezone.now())
    workers.sweep()

    assert {fresh(task).status for task in tasks} == {"done"}


def test_a_new_run_uses_the_second_model_while_the_first_ones_provider_is_paused(
    workers, project, provider, model_server
):
    spare = make_provider(model_server, "openai")
    make_agent(project, provider=provider, model="fake-model", fallback_provider=spare, fallback_model="gpt-6.2-sol")
    model_server.script(fail(429, "Slow down.", {"retry-after": "4000"}))
    finish_from_now_on(model_server)
    task = make_task(project)

    workers.drain()

    assert list(Run.objects.order_by("pk").values_list("model", flat=True)) == ["fake-model", "gpt-6.2-sol"]
    assert fresh(task).status == "done"


def test_a_price_for_long_prompts_is_not_reserved_for_a_short_one(workers, project, model_server):
    set_limits(max_run_usd="0.05")
    make_agent(project, provider=make_provider(model_server, "openai"), model="gpt-6.2-sol")
    finish_from_now_on(model_server)
    task = make_task(project, description="Some words. " * 500)

    workers.drain()

    assert fresh(task).status == "done"


def test_a_live_run_is_held_to_a_changed_cap_on_runs(workers, project, builder, model_server):
    set_limits(max_run_usd="0.10")
    task = make_task(project)

    def raise_the_cap_and_spend(_):
        model_server.script(*[call("shell", command="mktemp fileXXXXXX").but(output_tokens=3000)] * 3, SUBMIT)
        set_limits(max_run_usd=1)
        return call("glob", pattern="*")

    model_server.respond(raise_the_cap_and_spend)
    workers.drain()

    assert (fresh(task).status, Run.objects.count()) == ("done", 1)


def test_a_rate_limit_that_never_lifts_is_tried_ever_more_rarely_with_one_notice(
    workers, project, provider, builder, model_server
):
    model_server.respond(lambda _: fail(429, "Slow down.", {"retry-after": "61"}))
    make_task(project)

    for _ in range(4):
        Provider.objects.update(paused_until=timezone.now())
        workers.sweep()

    assert fresh(provider).paused_until > Run.objects.latest("pk").created_at + timedelta(minutes=4)
    assert Event.objects.filter(kind="rate_limited").count() == 1


def test_a_task_that_an_agent_makes_during_a_mission_is_under_that_missions_cap(
    api, workers, project, builder, endless_model
):
    endless_model.script(call("create_task", title="Go on elsewhere", priority="urgent"), fail(400, "Enough."))
    mission = api.post("/api/missions", project=project.pk, title="Small", steps=["Begin"], max_usd="0.20")
    api.post(f"/api/missions/{mission['id']}/approve")
    workers.drain()

    save_agent(fresh(builder), by=OPERATOR)
    workers.drain()

    assert Task.objects.get(title="Go on elsewhere").cost_usd > 0
    assert endless_model.dollars(3, 15) <= Decimal("0.20")


@pytest.mark.parametrize("cap", ["month", "project"])
def test_a_months_or_a_projects_cap_holds_work_until_it_is_raised(workers, project, builder, endless_model, cap):
    def set_cap(usd):
        if cap == "month":
            set_limits(max_monthly_usd=usd)
        else:
            project.max_daily_usd = usd
            save_project(project, by=OPERATOR)

    set_cap(Decimal("0.10"))
    task = make_task(project)
    workers.drain()
    assert (fresh(task).status, fresh(task).failures) == ("queued", 0)
    assert ("month" if cap == "month" else project.name) in fresh(task).why_waiting
    assert 0 < endless_model.dollars(3, 15) <= Decimal("0.10")
    finish_from_now_on(endless_model)

    set_cap(Decimal(1))
    workers.drain()

    assert fresh(task).status == "done"


def test_a_review_stops_at_its_own_cap_and_approves_nothing(workers, project, provider, endless_model):
    set_limits(max_review_usd="0.10")
    project.review = "agent"
    save_project(project, by=OPERATOR)
    make_agent(project, command="touch made")
    make_agent(project, role="reviewer", provider=provider, model="fake-model")
    task = make_task(project)

    workers.drain()
    workers.sweep()

    assert 0 < endless_model.dollars(3, 15) <= Decimal("0.10")
    assert fresh(task).status == "blocked" and "cap" in fresh(task).why_waiting


def test_a_new_task_or_mission_gets_the_default_cap_unless_it_names_one(project):
    set_limits(max_task_usd=3)
    change_policy(FactoryLimits, {"max_mission_usd": 7}, by=OPERATOR)

    tasks = [make_task(project), make_task(project, max_usd=5)]
    mission = propose_mission(NewMission(project=project.pk, title="Tidy up"), by=OPERATOR)

    assert [fresh(work).budget.usd_limit for work in (*tasks, mission)] == [3, 5, 7]


def test_the_attempt_after_a_failed_one_uses_the_second_model(workers, repository, provider, model_server):
    project = make_project(repository, check_command="sh check.sh")
    make_agent(project, provider=provider, model="fake-model", fallback_model="opus")
    model_server.script(call("shell", command="touch broken made"), SUBMIT, call("shell", command="rm broken"), SUBMIT)
    task = make_task(project)

    workers.drain()

    first, second = Run.objects.order_by("pk").values_list("model", flat=True)
    assert first == "fake-model" and "opus" in second
    assert fresh(task).status == "done"


@pytest.mark.parametrize("runtime", ["builtin", "command"])
def test_a_run_ends_at_its_time_limit(workers, project, provider, model_server, monkeypatch, runtime):
    limits_now = set_limits(max_attempts=1).model_copy(update={"max_run_minutes": 0.01})
    monkeypatch.setattr("agents.money.budgets.ExecutionLimits.current", lambda: limits_now)
    model_server.respond(lambda _: call("shell", command="sleep 600"))
    make_agent(project, **{"provider": provider} if runtime == "builtin" else {"command": "sleep 600"})
    task = make_task(project)

    workers.drain()

    assert fresh(task).status == "failed" and "max_run_minutes" in fresh(task).why_waiting


def test_a_rate_limit_from_a_provider_that_was_removed_during_the_run_uses_no_attempt(
    workers, project, provider, model_server
):
    def turn_away(_):
        remove(provider, by=OPERATOR)
        connection.close()
        return fail(429, "Slow down.", {"retry-after": "4000"})

    model_server.respond(turn_away)
    make_agent(project, model="fake-model")
    task = make_task(project)

    workers.drain()

    assert (Run.objects.get().ending, fresh(task).failures) == ("rate_limit", 0)
