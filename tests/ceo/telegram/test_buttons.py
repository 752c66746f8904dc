from datetime import timedelta
from decimal import Decimal

from django.db import transaction
from django.utils import timezone

from agents.models import Allowance, Budget, Guidance, RecoveryCase, Run
from agents.money.allowances import open_allowance, report_exhausted
from agents.money.budgets import ExecutionLimits, turn_period
from agents.runs.lifecycle import Ending, Outcome, finish_run, queue_run
from agents.runs.recovery import open_case
from missioncontrol.actor import OPERATOR
from missions.models import Task
from missions.planning.decisions import MissionChanges, edit_mission, reject_mission
from missions.tasks.decisions import reject_task
from tests.ceo.telegram.conftest import quiet
from tests.ceo.telegram.scenes import propose
from tests.factories import fresh, make_agent, make_project, make_provider, make_task, set_limits
from tests.fakes.model_server import call, fail
from tests.fakes.telegram_server import HangUp

PRICES = {"fake-model": {"input": 3, "output": 15}}
WRITE_AND_SUBMIT = (call("write_file", path="a.txt", content="a"), call("submit", summary="Done."))


def settled(telegram, card):
    telegram.wait(lambda: not card.buttons)
    return card.text.rpartition("→ ")[2]


def builder(project, model_server):
    return make_agent(project, name="Tony", provider=make_provider(model_server, prices=PRICES), model="fake-model")


def test_tapping_approve_twice_lands_one_commit(telegram, project, repository, workers):
    make_agent(project, command="echo hi >> hi.txt")
    mission = propose(project, "Fix login " + "😀" * 280, steps=["Greet"])
    card = telegram.find("Fix login")
    key = card.buttons["Approve"]

    first, second = (telegram.answer_to(tap) for tap in [telegram.press(card, key), telegram.press(card, key)])
    workers.until(lambda: fresh(mission).status == "completed")

    assert first.startswith("Approved mission") and second.startswith("Already settled. Approved mission")
    assert (mission.tasks.count(), repository.read("hi.txt")) == (1, "hi\n")
    assert settled(telegram, card).startswith("Approved mission")
    assert "no longer works" in telegram.answer_to(telegram.press(card, "made-up"))


def test_a_decision_elsewhere_shows_on_the_card_and_a_late_tap_is_explained(telegram, project):
    login, search = propose(project, "Fix login"), propose(project, "Add search")
    card = telegram.find("Fix login")
    key = card.buttons["Approve"]

    reject_mission(login.pk, note="Not now.", by=OPERATOR)
    telegram.tap(telegram.find("Add search"), "Reject")

    assert settled(telegram, card).endswith("was rejected by the operator. Not now.")
    assert "was rejected" in telegram.answer_to(telegram.press(card, key))
    assert fresh(login).status == fresh(search).status == "rejected"


def test_a_review_brings_the_diff_and_approves_only_the_commit_shown(telegram, repository, workers):
    project = make_project(repository, review="human")
    make_agent(project, command="echo attempt $MISSIONCONTROL_ATTEMPT > work.txt")
    task = make_task(project, "Work")
    first = telegram.find("Review task")
    stale = first.buttons["Approve"]
    assert "+attempt 1" in telegram.find("The diff of task").document[1]

    reject_task(task.pk, by=OPERATOR)
    second = telegram.find("Review task", after=2)
    assert "Already settled" in telegram.answer_to(telegram.press(first, stale))
    assert fresh(task).status == "in_review"

    telegram.find("The diff of task", after=3)
    telegram.tap(second, "Reject")
    third = telegram.find("Review task", after=4)
    telegram.find("The diff of task", after=5)
    copy = telegram.ask(f"/approve task {task.pk}", "Review task")
    telegram.tap(copy, "Approve")

    workers.until(lambda: fresh(task).status == "done")
    assert repository.read("work.txt") == "attempt 3\n"
    assert settled(telegram, third).startswith("Approved task")


def test_a_question_is_answered_by_a_button_or_a_reply(telegram, project, model_server, workers):
    builder(project, model_server)
    model_server.script(
        call("ask_operator", question="Which database?", options=["SQLite", "PostgreSQL " + "x" * 200]),
        call("ask_operator", question="Which port?"),
        *WRITE_AND_SUBMIT,
    )
    task = make_task(project)

    telegram.tap(telegram.find("Which database?"), "SQLite")
    card = telegram.find("Which port?")
    telegram.ask("5433", "Answered the question", reply_to=card)

    workers.until(lambda: fresh(task).status == "done")
    assert "The answer: SQLite" in model_server.requests[2].last and "The answer: 5433" in model_server.requests[2].last
    assert settled(telegram, card).endswith("has its answer: 5433")


def test_a_reply_to_a_message_whose_id_the_bot_never_learnt_reaches_its_task(telegram, project, model_server):
    builder(project, model_server)
    model_server.script(call("ask_operator", question="Which port?"), *WRITE_AND_SUBMIT)
    telegram.fail("sendMessage", HangUp(), after_acting=True)
    make_task(project)

    telegram.ask("5433", "Answered the question", reply_to=telegram.find("Which port?"))


def test_a_reply_to_an_earlier_question_does_not_answer_the_next(telegram, project, model_server):
    builder(project, model_server)
    model_server.script(
        call("ask_operator", question="Keep the logs?", options=["Yes"]),
        call("ask_operator", question="Drop the table?"),
    )
    task = make_task(project)
    telegram.tap(first := telegram.find("Keep the logs?"), "Yes")
    telegram.find("Drop the table?")

    telegram.ask("Yes, all of it", "Drop the table?", reply_to=first)

    assert fresh(task).awaiting == Task.Awaiting.ANSWER and Guidance.objects.count() == 1


def test_a_proposal_is_not_approved_at_a_cap_that_its_card_does_not_show(telegram, project):
    mission = propose(project, "Fix login", max_usd=2)
    card = telegram.find("with a cap of $2.00")
    key = card.buttons["Approve"]

    edit_mission(mission.pk, MissionChanges(max_usd=200), by=OPERATOR)

    assert "has changed" in telegram.answer_to(telegram.press(card, key))
    assert fresh(mission).status == "proposed"


def test_a_failure_rings_once_and_can_be_explained_guided_retried_and_cancelled(telegram, project, workers):
    set_limits(max_attempts=1)
    make_agent(project, command="echo broken; exit 1")
    mission = propose(project, "Fix login", steps=["Doomed"], approve=True)
    card, mission_card = telegram.find("has failed for good: Doomed"), telegram.find("has failed: Fix login")
    task = mission.tasks.get()
    assert [message.silent for message in telegram.messages] == [False, True] and RecoveryCase.objects.exists()

    telegram.tap(card, "Explain")
    telegram.find("began attempt 1")
    telegram.ask("Try the other way", "once you retry it", reply_to=card)
    assert Guidance.objects.get().text == "Try the other way"
    telegram.tap(mission_card, "Retry")
    workers.until(lambda: task.attempts.count() == 2 and fresh(task).status == "failed")
    telegram.tap(telegram.ask("/inbox", "has failed for good"), "Retry")
    workers.until(lambda: task.attempts.count() == 3 and fresh(task).status == "failed")
    telegram.tap(telegram.ask("/inbox", "has failed for good"), "Cancel task")

    assert fresh(task).status == "cancelled"


def test_a_broken_agent_is_one_alert_and_a_passing_failure_is_none(telegram, project, model_server, workers):
    make_agent(project, command="test $MISSIONCONTROL_ATTEMPT = 2 && echo hi > hi.txt", name="Flaky")
    task = make_task(project)
    workers.until(lambda: fresh(task).status == "done", sweeping=True)
    assert not [text for text in quiet(telegram) if not text.startswith("Digest")]

    model_server.script(fail(401, "Bad key."))
    make_task(project, assignee=builder(project, model_server).pk)
    card = telegram.find("is blocked")

    assert "Tony is paused" in card.text
    assert [text for text in quiet(telegram) if not text.startswith("Digest")] == [card.text]


def test_the_daily_cap_is_raised_for_today_only(telegram, project, model_server, workers):
    set_limits(max_daily_usd="0.001")
    builder(project, model_server)
    model_server.script(*WRITE_AND_SUBMIT)
    task = make_task(project)

    telegram.tap(telegram.find("is reached"), "Add $1.00 for today")
    workers.until(lambda: fresh(task).status == "done")
    set_limits(max_attempts=5)

    day = Budget.objects.get(key="day")
    assert (day.usd_limit, ExecutionLimits.current().max_daily_usd) == (Decimal("1.001"), Decimal("0.001"))
    day.resets_at = timezone.now() - timedelta(seconds=1)
    turn_period(day)
    assert fresh(day).usd_limit == Decimal("0.001")


def test_a_tasks_own_cap_is_one_alert_with_a_button_that_raises_it(telegram, project, model_server, workers):
    builder(project, model_server)
    model_server.script(*WRITE_AND_SUBMIT)
    task = make_task(project, max_usd="0.001")
    workers.until(lambda: fresh(task).status == Task.Status.BLOCKED)
    assert len(quiet(telegram)) == 1

    telegram.tap(telegram.messages[0], "Raise the cap to $1.00")

    workers.until(lambda: fresh(task).status == "done")


def test_an_allowance_is_refilled_and_a_case_acknowledged(telegram, project):
    allowance, agent = open_allowance("the message “Hello”", 1), make_agent(project)
    Allowance.objects.update(used=1)
    report_exhausted(allowance.pk)
    with transaction.atomic():
        run = queue_run(Run.Kind.THINK, agent, "thought:1", project=project, allowance_id=allowance.pk)
        finish_run(run, Outcome(Ending.STUCK, "It went round in circles."))
        case = open_case(run)

    telegram.tap(telegram.find("is used up"), "Refill")
    telegram.tap(telegram.find("round in circles"), "Acknowledge")

    assert (fresh(allowance).used, fresh(case).status) == (0, "acknowledged")
