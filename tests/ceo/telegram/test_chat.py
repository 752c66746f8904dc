import threading

from agents.access.permissions import Permissions
from agents.money.budgets import ExecutionLimits
from agents.policies import change_policy
from chat.models import Conversation
from missioncontrol.actor import OPERATOR
from missions.models import Task
from tests.ceo.telegram.conftest import quiet
from tests.ceo.telegram.scenes import connect_ceo, propose
from tests.factories import fresh, make_agent, make_project, make_task, set_limits
from tests.fakes.model_server import call, fail, say


def test_messages_are_answered_in_order_across_a_restart_and_stop_does_not_wait(telegram, bot, model_server):
    connect_ceo(model_server)
    go_on = threading.Event()
    model_server.respond(lambda seen: go_on.wait(60) and say(f"**Answer** {len(model_server.requests)}"))

    telegram.write("One")
    telegram.ask("Two", "Queued (1 ahead)")
    telegram.ask("Three", "Queued (2 ahead)")
    telegram.ask("/stop", "Stopped")
    telegram.wait(lambda: telegram.typing)
    bot.stop()
    go_on.set()
    bot.start()

    last = telegram.find("Answer 3")
    assert quiet(telegram)[3:] == ["Answer 1", "Answer 2", "Answer 3"]
    assert last.entities == [{"type": "bold", "offset": 0, "length": 6}]
    for request, asked in zip(model_server.requests, ("One", "Two", "Three"), strict=True):
        assert asked in request.last
    assert Conversation.objects.get().messages.count() == 6
    assert "Miles Carter on Telegram" in telegram.ask("/conversations").text


def test_the_ceo_looks_explains_and_creates_work_in_any_project(telegram, project, model_server, workers):
    set_limits(max_attempts=1)
    ceo = connect_ceo(model_server)
    make_agent(project, command="echo No such module; exit 1")
    failed = make_task(project, "Doomed")
    telegram.find("has failed for good")
    model_server.script(
        call("look_at_operation"),
        call("explain", about=f"task {failed.pk}"),
        call("create_task", project=project.pk, title="Add the module"),
        say("It lacks a module."),
    )

    reply = telegram.ask("Why did it fail?", "It lacks a module.")

    assert f": task {failed.pk} (Doomed)" in model_server.requests[1].last
    assert "began attempt 1" in model_server.requests[2].last
    assert "✓ Created task" in reply.text and not ceo.projects.exists()
    assert Task.objects.get(title="Add the module").creator == ceo


def test_what_the_ceo_prepares_happens_only_on_the_operators_tap(telegram, repository, model_server, workers):
    project = make_project(repository, review="human")
    connect_ceo(model_server)
    make_agent(project, command="echo hi > hi.txt")
    task, mission = make_task(project, "Greet"), propose(project, "Fix login")
    telegram.find("The diff of task")
    telegram.ask("/mute", "Muted")
    change_policy(
        Permissions, {"roles": {"ceo": {"administer": "allowed", "approve_mission": "requestable"}}}, by=OPERATOR
    )
    model_server.script(
        call("approve_task", task=task.pk, commit=fresh(task).work_commit),
        call("change_cap", cap="max_daily_usd", usd=500),
        call("reject_mission", mission=mission.pk, note="Later"),
        say("They await your tap."),
    )

    telegram.ask("Approve the task, drop the mission and raise the cap", "They await your tap.")
    approval, cap, rejection = (telegram.find(f"asks to {what}") for what in ("approve task", "change cap", "reject"))
    assert (fresh(task).status, fresh(mission).status) == ("in_review", "proposed")
    assert "(Greet)" in approval.text and "500" in cap.text

    telegram.tap(cap, "Decline")
    telegram.tap(rejection, "Confirm")
    telegram.tap(approval, "Confirm")

    workers.until(lambda: fresh(task).status == "done")
    assert (ExecutionLimits.current().max_daily_usd, fresh(mission).status) == (10, "rejected")


def test_a_failed_answer_says_why_and_can_be_tried_again(telegram, model_server):
    connect_ceo(model_server)
    model_server.script(fail(401, "Bad key."), say("Here I am."))

    broken = telegram.ask("Hello?", "The reply broke off.")
    telegram.tap(broken, "Try again")

    telegram.find("Here I am.")
    assert len(quiet(telegram)) == 2


def test_a_forwarded_command_is_only_text(telegram, model_server):
    connect_ceo(model_server)
    model_server.script(say("Somebody wants us stopped."))

    telegram.ask("/stop", "Somebody", forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": "X"})

    assert "> /stop" in model_server.requests[0].last


def test_a_long_reply_arrives_whole_and_in_order_and_plain_if_its_markup_is_refused(telegram, model_server):
    connect_ceo(model_server)
    code = "\n".join(f"if a<{number} && Vec<T> > 😀: pass" for number in range(200))
    prose = "😀" * 3000 + " <b>not bold</b> __init__.py " + "word " * 700
    model_server.respond(lambda seen: say(f"```python\n{code}\n```\n\n{prose}The end."))

    for refuse in (False, True):
        telegram.messages.clear()
        telegram.refuse_entities = refuse
        telegram.ask("Show me", "The end.")

        assert "".join("".join(m.text for m in telegram.messages).split()) == "".join(f"{code}{prose}The end.".split())
        kinds = [[entity["type"] for entity in message.entities] for message in telegram.messages]
        assert kinds[:2] == ([[], []] if refuse else [["pre"], ["pre"]])
    assert len(telegram.refusals) == 2
    telegram.refusals.clear()
