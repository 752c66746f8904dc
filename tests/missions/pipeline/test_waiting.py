from datetime import timedelta

import pytest
from django.utils import timezone

from agents.runs.capacity import STOPPED
from agents.runs.pause import stop_all
from chat.turns.sweep import sweep_turns
from missioncontrol.actor import OPERATOR
from missions import jobs
from missions.models import Task
from missions.pipeline import dispatch, waiting
from missions.pipeline.staffing import Line
from tests.factories import fresh, make_agent, make_project, make_task


@pytest.fixture
def project(workers, repository):
    project = make_project(repository)
    workers.drain()
    return project


def test_sweeps_that_find_nothing_make_three_queries_in_all(project, django_assert_num_queries):
    make_agent(project)

    with django_assert_num_queries(3):
        jobs.sweep.run.__wrapped__()
        sweep_turns()


def test_the_census_finds_each_line_and_counts_the_tasks_that_could_start(project):
    ada, bob = make_agent(project), make_agent(project)
    anyone, _, later = (make_task(project, f"For anyone {number}") for number in range(3))
    for_ada, redone, reviewed = make_task(project, assignee=ada.pk), make_task(project), make_task(project)
    Task.objects.filter(pk=later.pk).update(not_before=timezone.now() + timedelta(hours=1))
    Task.objects.filter(pk=for_ada.pk).update(why_waiting="She is busy.")
    Task.objects.filter(pk__in=[redone.pk, reviewed.pk]).update(author=bob, contributor_ids=[ada.pk, bob.pk])
    Task.objects.filter(pk=reviewed.pk).update(status="in_review", awaiting="agent_review")

    assert waiting.take_census() == {
        "queued": {
            Line.of(anyone): waiting.Tally(2, True),
            Line.of(for_ada): waiting.Tally(1, False),
            Line.of(fresh(redone)): waiting.Tally(1, True),
        },
        "in_review": {Line.of(fresh(reviewed)): waiting.Tally(1, True)},
    }
    assert list(waiting.TO_EXECUTE.filter(Line.of(for_ada).condition)) == [for_ada]


def test_a_long_line_is_reworded_from_its_head_over_several_passes(project, monkeypatch):
    monkeypatch.setattr(dispatch, "MOST_REWORDED", 2)
    make_agent(project)
    stop_all(by=OPERATOR)
    tasks = [make_task(project, priority=priority) for priority in ("low", "medium", "urgent")]
    Task.objects.update(why_waiting="An old reason.")

    dispatch.dispatch_work(thorough=True)
    assert [fresh(task).why_waiting for task in tasks] == ["An old reason.", STOPPED, STOPPED]
    dispatch.dispatch_work(thorough=True)
    assert fresh(tasks[0]).why_waiting == STOPPED
