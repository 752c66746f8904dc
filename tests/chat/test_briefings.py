import threading

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from agents.access.operations import decide_request
from agents.models import Memory, RecoveryCase, Run, Session
from agents.runs.pause import stop_all
from chat.actions import perform_block
from chat.conversations import open_briefing, open_task_chat
from chat.models import Action, Conversation, Delivery, Message, Turn
from chat.speech import Speech
from chat.steering import stop_conversation
from chat.turns import assignment
from chat.turns.starting import answer_next
from missioncontrol.actor import OPERATOR
from missions.models import Mission, Task
from notifications.models import Event
from tests.chat.talking import crash, post, repeat, until_said
from tests.factories import fresh, make_agent, make_provider, make_task, set_limits
from tests.fakes.model_server import call, calls, drop, fail, hang, say


def cards(reply):
    return [(card["operation"], card["status"]) for card in reply["actions"]]


def test_a_briefing_is_with_the_agent_that_works_and_remembers_what_was_said(api, ask, rita, project, model_server):
    opened = api.post("/api/conversations", agent=rita.pk, project=project.pk)
    briefing = Conversation.objects.get(pk=opened["id"])
    model_server.script(say("Hello yourself."), say("You said hello."))

    assert ask(briefing, "Hello")["text"] == "Hello yourself."
    assert ask(briefing, "What did I say?")["text"] == "You said hello."

    seen = model_server.requests[1]
    assert "You distrust clever code." in seen.system
    assert seen.turns == [("user", "Hello"), ("assistant", "Hello yourself."), ("user", "What did I say?")]
    assert len(api.get(f"/api/conversations/{briefing.pk}/messages")["results"]) == 4
    assert Event.objects.filter(kind="conversation_turn", data__conversation=briefing.pk).count() == 2


def test_it_reads_only_tracked_files_and_cannot_write(ask, briefing, repository, model_server):
    (repository.path / ".env").write_text("KEY=1")
    (repository.path / "README.md").write_text("Uncommitted")
    looks = call("read_file", path="README.md"), call("read_file", path=".env"), call("shell", command="id")
    model_server.script(calls(*looks, text="Looking."), say("Seen."))

    assert ask(briefing)["text"] == "Looking.\n\nSeen."

    readme, env, shell = model_server.requests[1].tool_results
    assert ("Hello" in readme, "no tracked file" in env, "no tool named" in shell) == (True, True, True)
    assert not {"write_file", "edit_file", "shell"} & set(model_server.requests[0].tool_names)


def test_tools_and_blocks_pass_the_same_gates_and_each_leaves_a_card(ask, briefing, project, model_server):
    make_task(project, "Already there")
    blocks = (
        'On it. [ACTION:TASK title="From a block" priority="HIGH" tags="a, b"] [ACTION:TASK title="Already there"]'
        '[ACTION:MISSION title="Tidy up" steps="Sort, then dust | Sweep"] [ACTION:TASK oops] [ACTION:SUBMIT a="b"]'
        '[ACTION:TASK title="Forced" force="true"] [ACTION:REMEMBER text="Tabs, never spaces."]'
    )
    model_server.script(call("create_task", title="From a tool"), say(blocks, chunks=40))

    reply = ask(briefing)

    assert reply["text"] == "On it."
    assert [(card["status"], card["gate"] or card["type"]) for card in reply["actions"]] == [
        ("created", "task"),
        ("created", "task"),
        ("refused", "duplicate"),
        ("created", "mission"),
        ("refused", "malformed"),
        ("refused", "operation"),
        ("refused", "permission"),
        ("created", "memory"),
    ]
    task = Task.objects.get(pk=reply["actions"][1]["id"])
    assert (task.priority, task.tags, task.source_messages.get().pk) == ("high", ["a", "b"], reply["reply_to"])
    assert [step.title for step in Mission.objects.get().steps.order_by("pk")] == ["Sort, then dust", "Sweep"]


def test_a_pending_card_follows_its_admin_request_to_what_it_made(api, dashboard, ask, hire, model_server):
    briefing = open_briefing(hire("Ann", permissions={"create_task": "requestable"}), by=OPERATOR)
    model_server.script(say('[ACTION:TASK title="Please"]'), say("Good."))
    reply, page = ask(briefing), reverse("conversation", args=[briefing.pk])
    assert (cards(reply), Task.objects.count()) == ([("create_task", "pending")], 0)
    [request] = api.get(f"/api/conversations/{briefing.pk}/panel")["admin_requests"]

    decide_request(request["id"], approve=True, by=OPERATOR)

    approved, task = api.get(f"/api/messages/{reply['id']}"), Task.objects.get()
    assert cards(approved) == [("create_task", "created")]
    assert (approved["actions"][0]["type"], approved["actions"][0]["id"]) == ("task", task.pk)
    assert task.source_messages.get().pk == reply["reply_to"]
    assert f'class="title" href="{reverse("task", args=[task.pk])}"' in dashboard.get(page).text
    ask(briefing)
    assert f"Created {Task.objects.get()}" in model_server.requests[1].last


def test_a_model_without_tools_acts_through_blocks(ask, hire, project, model_server):
    agent = hire("Olly", provider=make_provider(model_server, "ollama"))
    model_server.respond(
        lambda seen: (
            fail(400, "fake-model does not support tools") if seen.tool_names else say('[ACTION:TASK title="A"]')
        )
    )

    assert cards(ask(open_briefing(agent, project, by=OPERATOR))) == [("create_task", "created")]


def test_think_reaches_the_provider_and_reasoning_is_not_the_reply(ask, hire, model_server):
    briefing = open_briefing(hire("Tim", provider=make_provider(model_server), model="sonnet"), by=OPERATOR)
    model_server.script(say("Yes.").but(reasoning='[ACTION:TASK title="Only a thought"]'), say("No."))

    reply = ask(briefing, think=True)
    ask(briefing)

    assert (reply["text"], reply["actions"]) == ("Yes.", [])
    assert model_server.requests[0].body.get("thinking") != model_server.requests[1].body.get("thinking")


def test_the_cap_ends_one_message_only(ask, briefing, model_server):
    set_limits(max_chat_usd="0.08")
    model_server.script(calls(call("glob", pattern="*"), text="Looking.").but(output_tokens=1), say("Fine."))

    over = ask(briefing, "x" * 50_000)
    assert "max_chat_usd" in over["error"]
    assert (model_server.requests, RecoveryCase.objects.count()) == ([], 1)

    assert ask(briefing)["text"] == "Looking.\n\nFine."


def test_the_operator_can_chat_while_all_work_is_stopped(ask, briefing, model_server):
    set_limits(max_concurrent_runs=0, max_daily_runs_per_agent=0)
    stop_all(by=OPERATOR)
    model_server.script(say("Still here."))

    assert ask(briefing)["text"] == "Still here."


def test_messages_are_answered_one_at_a_time_in_order(workers, briefing, model_server):
    model_server.respond(lambda seen: say(f"re {seen.last}", delay=0.01))
    for text in "abc":
        post(briefing, text)
    workers.pending *= 2

    workers.drain()

    assert [text for _, text in model_server.requests[2].turns] == ["a", "re a", "b", "re b", "c"]
    assert len(model_server.requests) == 3


def test_a_lost_job_is_made_up_for_by_the_sweep(workers, briefing, model_server):
    model_server.script(say("Late."))
    message = post(briefing, key="update-7")
    assert post(briefing, key="update-7") == message
    workers.lose_jobs()

    workers.run("chat.jobs.sweep")

    assert message.replies.get().text == "Late."


def test_stopping_keeps_the_text_and_carries_out_no_block(api, workers, briefing, model_server):
    model_server.script(hang('So far [ACTION:TASK title="A"] good.'))
    first, second = post(briefing), post(briefing)
    until_said(workers, "good.")

    assert api.post(f"/api/conversations/{briefing.pk}/stop") == {"deliveries": 2}
    workers.drain()

    reply = first.replies.get()
    assert (reply.text, reply.partial, reply.turn.status) == ("So far good.", True, "stopped")
    assert second.deliveries.get().status == "cancelled"
    assert (Action.objects.get().gate, Task.objects.count(), RecoveryCase.objects.count()) == ("unfinished", 0, 0)


def test_a_crash_leaves_one_case_and_a_retry_repeats_no_action(api, workers, briefing, model_server):
    writing = call("send_message", text="A note"), call("create_task", title="Once")
    model_server.script(calls(*writing), hang('Half. [ACTION:TASK title="Never'))
    message = post(briefing)
    until_said(workers, "Never")

    crash(workers)

    case, delivery = RecoveryCase.objects.get(), message.deliveries.get()
    assert (case.partial_output, delivery.status, message.replies.get().text) == ("Half.", "failed", "Half.")
    model_server.script(calls(writing[0], call("create_task", title="once", description="Reworded")), say("Whole."))
    api.post(f"/api/deliveries/{delivery.pk}/retry")
    workers.drain()
    assert "do not do it again" in model_server.requests[2].last
    assert all(result.startswith("Not repeated") for result in model_server.requests[3].tool_results)
    assert (Task.objects.count(), Message.objects.filter(text="A note").count()) == (1, 1)
    assert [turn.status for turn in delivery.turns.order_by("pk")] == ["crashed", "completed"]
    assert fresh(case).status == "resolved"
    assert api.send("post", f"/api/deliveries/{delivery.pk}/retry").status_code == 409


def test_a_crash_between_two_blocks_leaves_one_true_card_for_each(workers, briefing, model_server):
    model_server.script(hang('[ACTION:TASK title="Made"] [ACTION:TASK title="Lost"] Bye.'))
    post(briefing)
    until_said(workers, "Bye.")
    turn = Turn.objects.get()
    perform_block(turn, Speech.of(turn.run).blocks[0])

    crash(workers)

    left = Action.objects.order_by("pk").values_list("arguments__title", "status")
    assert list(left) == [("Made", "created"), ("Lost", "refused")]


def test_a_retry_hears_that_its_request_was_rejected_meanwhile(api, workers, hire, project, model_server):
    briefing = open_briefing(hire("Ann", permissions={"create_task": "requestable"}), project, by=OPERATOR)
    asking = call("create_task", title="Please")
    model_server.script(asking, fail(400, "No."), asking, say("I see."))
    delivery = post(briefing).deliveries.get()
    workers.drain()
    decide_request(Action.objects.get().admin_request_id, approve=False, by=OPERATOR)

    api.post(f"/api/deliveries/{delivery.pk}/retry")
    workers.drain()

    assert model_server.requests[-1].tool_results == ["Not repeated, as you did this before. The operator rejected it."]


def test_a_turn_that_a_shutdown_interrupts_is_taken_again(workers, briefing, model_server):
    model_server.script(hang("Half."), say("Whole."))
    message = post(briefing)
    until_said(workers, "Half.")

    workers.shut_down()
    workers.drain()

    assert [reply.text for reply in message.replies.order_by("pk")] == ["Half.", "Whole."]
    assert (Delivery.objects.get().status, RecoveryCase.objects.count()) == ("completed", 0)


def test_blocks_of_a_call_that_broke_off_are_not_carried_out(ask, briefing, model_server):
    model_server.script(drop('[ACTION:TASK title="First try"] ```'), say('[ACTION:TASK title="Second try"]'))

    assert [card["title"] for card in ask(briefing)["actions"]] == ["Second try"]


def test_a_long_conversation_costs_no_more_than_a_short_one(workers, briefing, rita, model_server):
    model_server.respond(lambda seen: say("Short." if seen.tool_names else "They like tea."))
    opening = post(briefing, "word " * 20)
    workers.drain()

    def measure(older):
        repeat(opening, older)
        session = post(briefing).deliveries.get().session_id
        with CaptureQueriesContext(connection) as queries:
            answer_next(session)
        return len(queries), model_server.requests[-1].tokens

    short, long = measure(100), measure(5000)
    assert long[1] <= short[1]
    assert long[0] <= short[0] + 3  # One of them may save the transcript itself.

    workers.drain()
    assert Session.objects.get().summary == "They like tea."
    post(briefing)
    workers.drain()
    assert "They like tea." in model_server.requests[-1].text
    assert model_server.requests[-1].tokens < short[1]
    assert Run.objects.filter(kind="summary").count() == 1


def test_a_command_chats_in_a_worktree_that_it_cannot_change(ask, project, repository):
    (repository.path / ".env").write_text("KEY=1")
    script = """cat README.md; ls -A | grep env; touch x 2>/dev/null || echo '[ACTION:TASK title="Unlock"]'"""
    agent = make_agent(project, command=script, worker_enabled=False)

    reply = ask(open_briefing(agent, project, by=OPERATOR))

    assert (reply["text"], cards(reply)) == ("Hello", [("create_task", "created")])
    assert ask(open_briefing(make_agent(command="tail -1"), by=OPERATOR), "Echo")["text"] == "Echo"


def test_a_task_chat_knows_the_failure_and_guides_the_retry_that_lands(api, workers, ask, hire, project, model_server):
    set_limits(max_attempts=1)
    tony = hire("Tony", worker_enabled=True)
    model_server.script(call("write_file", path="new.txt", content="Draft\n"), *[say("Hmm.")] * 3)
    task = make_task(project, "Write it", tags=["docs"], objective="It exists")
    workers.drain()
    assert fresh(task).status == "failed"
    opened = api.post("/api/conversations", task=task.pk)
    assert (opened["members"], api.post("/api/conversations", task=task.pk)["id"]) == ([tony.pk], opened["id"])
    model_server.script(call("read_file", path="new.txt"), say("Understood."), call("submit", summary="Done."))

    ask(Conversation.objects.get(), "Just hand it in.")
    api.post(f"/api/tasks/{task.pk}/retry")
    workers.drain()

    chat, retry = model_server.requests[-2:]
    for fact in ("Status: failed", "Tags: docs", "It exists", "without calling a tool", "+Draft"):
        assert fact in chat.system
    assert "Draft" in chat.last
    assert ("Just hand it in." in retry.last, fresh(task).status) == (True, "done")


def test_a_task_chat_outlives_its_task(ask, rita, project, model_server):
    task = make_task(project)
    chat = open_task_chat(task, by=OPERATOR)
    task.delete()
    model_server.script(say("Gone."))

    assert ask(chat)["text"] == "Gone."
    assert "has been deleted" in model_server.requests[0].system


def test_a_message_becomes_a_task_or_a_decision(api, briefing):
    message = post(briefing, "Use SQLite\nIt is enough.")

    task = Task.objects.get(pk=api.post(f"/api/messages/{message.pk}/task", priority="low")["task"])
    decision = Memory.objects.get(pk=api.post(f"/api/messages/{message.pk}/accept")["memory"])

    assert (task.title, task.priority, task.source_messages.get()) == ("Use SQLite", "low", message)
    assert (decision.kind, decision.title) == ("decision", "Use SQLite")
    assert api.send("post", f"/api/messages/{message.pk}/accept").status_code == 409


def test_an_upper_app_can_add_duties(ask, briefing, model_server, monkeypatch):
    monkeypatch.setattr(assignment, "EXTRA_DUTIES", [lambda turn: "You can count.", lambda turn: ""])
    model_server.script(say("Seven."))

    ask(briefing)

    assert "You can count." in model_server.requests[0].system


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"text": " \n"}, "text"),
        ({"text": "a\0"}, "text"),
        ({"text": "a", "targets": [2**70]}, "targets.0"),
        ({"text": "a", "targets": [999_999]}, "targets"),
        ({"text": "a", "thread": 999_999}, "thread"),
        ({"text": "a", "artifacts": [999_999]}, "artifacts"),
        ({"text": "a", "intent": "handoff"}, "targets"),
    ],
)
def test_a_bad_message_names_the_field_and_stores_nothing(api, briefing, body, field):
    response = api.send("post", f"/api/conversations/{briefing.pk}/messages", **body)

    assert (response.status_code, list(response.json()["fields"])) == (400, [field])
    assert not (Message.objects.exists() or Turn.objects.exists())


def test_a_message_waits_for_a_place_and_takes_the_first_that_is_free(workers, rita, model_server, settings):
    settings.WORKER_THREADS = 4
    model_server.script(hang("Busy."), say("My turn."))
    first = post(open_briefing(rita, by=OPERATOR))
    until_said(workers, "Busy.")
    second = post(open_briefing(rita, by=OPERATOR))
    workers.until(lambda: second.deliveries.get().gate == "concurrent_turns")

    stop_conversation(first.conversation_id, by=OPERATOR)
    workers.drain()

    assert second.replies.get().text == "My turn."


def test_more_turns_than_database_connections_can_end_at_once(workers, rita, model_server):
    together = threading.Barrier(24)

    @model_server.respond
    def answer_together(seen):
        together.wait(60)
        return say("Done.")

    for _ in range(together.parties):
        post(open_briefing(rita, by=OPERATOR))

    workers.drain()

    assert [turn.status for turn in Turn.objects.all()] == ["completed"] * together.parties


def test_a_reply_that_is_cut_off_says_so(ask, briefing, model_server):
    model_server.script(say("Some words. " * 100, output_tokens=100_000))

    assert ask(briefing)["text"].endswith("[Cut off at the output limit.]")
