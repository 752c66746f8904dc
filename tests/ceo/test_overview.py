from datetime import timedelta

from django.utils import timezone

from agents.models import Budget
from agents.money.allowances import open_allowance, refill, report_exhausted
from ceo.overview import read_overview
from missioncontrol.actor import OPERATOR
from tests.factories import make_agent, make_project, make_task, set_limits


def test_the_overview_counts_work_and_what_needs_the_operator(api, workers, repository):
    project = make_project(repository, review="agent")
    make_agent(project, command="echo hi > greeting.txt")
    make_task(project)
    make_task(project, assignee=make_agent(project, worker_enabled=False).pk)
    workers.drain()
    api.post("/api/stop")

    overview = api.get("/api/overview")

    assert {status: count for status, count in overview["tasks"].items() if count} == {"queued": 1, "in_review": 1}
    assert (overview["inbox"]["reviews"], overview["needs_you"], overview["agents"]) == (1, 1, 2)
    assert overview["stopped"] is True


def test_yesterdays_spend_and_reached_cap_no_longer_count(api):
    set_limits(max_daily_usd=5)
    day = Budget.objects.filter(key="day")
    day.update(usd_spent="4.5", exhausted="usd")
    today = api.get("/api/overview")
    day.update(resets_at=timezone.now() - timedelta(seconds=1))
    tomorrow = api.get("/api/overview")

    assert (today["spend_today_usd"], today["max_daily_usd"], today["inbox"]["caps"]) == ("4.5", "5", 1)
    assert (tomorrow["spend_today_usd"], tomorrow["max_daily_usd"], tomorrow["inbox"]["caps"]) == ("0", "5", 0)


def test_a_used_up_allowance_waits_until_it_is_refilled(db):
    allowance = open_allowance("a discussion")
    report_exhausted(allowance.pk)
    assert read_overview().inbox["allowances"] == 1

    refill(allowance.pk, by=OPERATOR)
    assert read_overview().inbox["allowances"] == 0


def test_the_overview_takes_one_query(api, django_assert_num_queries):
    with django_assert_num_queries(1):
        api.get("/api/overview")
