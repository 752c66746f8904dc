import itertools
import json

import pytest

from agents.models import RecoveryCase, Run
from agents.runs.transcript import read_steps
from agents.team import save_provider
from missioncontrol.actor import OPERATOR
from missions.models import Task
from missions.projects import save_project
from missions.tasks.decisions import answer_question, cancel_task, guide_task, retry_task
from tests.factories import fresh, make_task, set_limits
from tests.fakes.model_server import call, calls, drop, fail, hang, raw_call, say

WRITE = call("write_file", path="new.txt", content="new\n")
SUBMIT = call("submit", summary="Added a file.")

pytestmark = pytest.mark.usefixtures("builder")


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("agents.runtimes.metering.RETRY_SECONDS", (0.01, 0.01))


def test_a_run_keeps_its_packet_and_its_steps(workers, project, model_server, repository):
    repository.commit({"AGENTS.md": "Use tabs.\n"})
    model_server.script(calls(WRITE, call("glob", pattern="*.txt"), text="Writing it."), SUBMIT)
    make_task(project, "Add <a> & {{ b }}")

    workers.drain()

    run, sent = Run.objects.get(), model_server.requests[0]
    packet = run.packets.get()
    assert (packet.system, packet.turns[0]["text"]) == (sent.system, sent.last)
    assert [tool["name"] for tool in packet.tools] == sent.tool_names
    assert "Use tabs." in sent.system
    assert "Add <a> & {{ b }}" in sent.last
    assert [(step.kind, step.tool) for step in read_steps(run.pk)][:5] == [
        ("text", ""),
        ("tool_call", "write_file"),
        ("tool_call", "glob"),
        ("tool_result", "write_file"),
        ("tool_result", "glob"),
    ]
    assert run.cache_read_tokens > 0


def test_the_first_request_is_small(workers, project, model_server):
    model_server.script(WRITE, SUBMIT)
    make_task(project)

    workers.drain()

    assert len(json.dumps(model_server.requests[0].body, separators=(",", ":"))) < 8000


def test_a_stuck_model_is_stopped_keeps_its_files_and_resumes_with_guidance(workers, project, model_server, repository):
    model_server.script(WRITE, *[call("read_file", path="README.md")] * 4, SUBMIT)
    task = make_task(project)
    workers.drain()
    assert (fresh(task).status, RecoveryCase.objects.get().partial_files) == ("blocked", ["new.txt"])

    retry_task(task.pk, note="Just submit.", by=OPERATOR)
    workers.drain()

    assert "Just submit." in model_server.requests[-1].last
    assert repository.read("new.txt") == "new\n"
    assert RecoveryCase.objects.get().status == "resolved"


@pytest.mark.parametrize("kind", ["text", "bad arguments"])
def test_a_model_that_cannot_call_tools_is_corrected_a_few_times_and_never_done(workers, project, model_server, kind):
    set_limits(max_attempts=1)
    numbers = itertools.count()
    model_server.script(WRITE)
    model_server.respond(
        lambda _: say('{"name": "submit"}') if kind == "text" else raw_call("submit", f'{{"n": {next(numbers)}}}')
    )
    task = make_task(project)

    workers.drain()

    assert fresh(task).status == "failed"
    assert len(model_server.requests) == (4 if kind == "text" else 11)


def test_a_transcript_that_outgrows_the_window_is_compacted_once(workers, project, model_server, repository):
    repository.commit({f"{name}.log": "some words here\n" * 1200 for name in "abcd"})
    model_server.context_window = 15_000
    unread = iter([WRITE, *(call("read_file", path=f"{name}.log") for name in "abcd"), SUBMIT])
    model_server.respond(lambda seen: next(unread) if seen.tool_names else say("I wrote new.txt."))
    task = make_task(project, "Read the logs")

    workers.drain()

    assert fresh(task).status == "done"
    _, resumed = Run.objects.get().packets.order_by("pk")
    assert "Read the logs" in resumed.turns[0]["text"]
    assert "I wrote new.txt." in resumed.turns[0]["text"]


def test_transient_failures_are_retried_and_only_unreported_usage_is_assumed(workers, project, model_server):
    model_server.script(fail(529), drop(), WRITE, SUBMIT)
    task = make_task(project)

    workers.drain()

    assert fresh(task).status == "done"
    states = Run.objects.get().charges.order_by("pk").values_list("state", flat=True)
    assert list(states) == ["released", "assumed", "settled", "settled"]
    assert fresh(task).cost_usd >= model_server.dollars(3, 15)


def test_a_bad_key_blocks_one_task_holds_the_rest_and_all_resume_once_it_is_fixed(
    workers, project, model_server, provider
):
    provider.api_key = "wrong-key-wrong-key"
    save_provider(provider, by=OPERATOR)
    model_server.respond(lambda seen: SUBMIT if seen.tool_results else call("shell", command="mktemp fileXXXXXX"))
    first, second = make_task(project), make_task(project)
    workers.drain()
    workers.sweep()
    assert (fresh(first).status, fresh(second).status) == ("blocked", "queued")
    assert "key" in fresh(second).why_waiting

    provider.api_key = model_server.api_key
    save_provider(provider, by=OPERATOR)
    workers.drain()

    assert (fresh(first).status, fresh(second).status) == ("done", "done")


def test_cancelling_interrupts_a_silent_model_and_the_call_is_still_charged(workers, project, model_server):
    model_server.script(hang("Let me"))
    task = make_task(project)
    workers.until(lambda: model_server.requests)

    cancel_task(task.pk, by=OPERATOR)
    workers.drain()

    assert Run.objects.get().status == "cancelled"
    assert fresh(task).cost_usd >= model_server.dollars(3, 15) > 0
    assert fresh(task).budget.usd_reserved == 0


def test_a_question_parks_the_task_without_using_an_attempt(workers, project, model_server):
    set_limits(max_attempts=1)
    model_server.script(WRITE, call("ask_operator", question="Tabs or spaces?", options=["Tabs", "Spaces"]), SUBMIT)
    task = make_task(project)
    workers.drain()
    assert fresh(task).question == {"question": "Tabs or spaces?", "options": ["Tabs", "Spaces"]}
    assert not Run.objects.filter(status__in=Run.LIVE).exists()

    answer_question(task.pk, "Spaces", by=OPERATOR)
    workers.drain()

    assert "You asked: Tabs or spaces?\nThe answer: Spaces" in model_server.requests[-1].last
    assert fresh(task).status == "done"


def test_guidance_reaches_a_live_run_at_its_next_step(workers, project, model_server):
    task = make_task(project)

    def guide_and_write(_):
        model_server.script(SUBMIT)
        guide_task(task.pk, "Look in v2.", by=OPERATOR)
        return WRITE

    model_server.respond(guide_and_write)
    workers.drain()

    assert model_server.requests[1].last.endswith("Look in v2.")


def test_an_agent_is_told_which_gate_refused_the_task_it_wanted(workers, project, model_server):
    made, twin = call("create_task", title="Write the docs"), call("create_task", title="write docs")
    model_server.script(calls(made, twin), hang())
    parent = make_task(project)

    workers.until(lambda: len(model_server.requests) == 2)

    created, refused = model_server.requests[1].tool_results
    child = Task.objects.get(title="Write the docs")
    assert (created, child.allowance_id) == (f"Created {child}.", parent.allowance_id)
    assert "duplicate" in refused


def test_secrets_reach_neither_the_model_nor_the_transcript(workers, project, model_server):
    project.secrets = {"PASSWORD": "correct horse battery"}
    save_project(project, by=OPERATOR)
    model_server.script(call("shell", command="env"), WRITE, SUBMIT)
    make_task(project)

    workers.drain()

    transcript = "".join(step.text for step in read_steps(Run.objects.get().pk))
    for text in (transcript, model_server.requests[-1].text):
        assert "PASSWORD=[redacted]" in text
        assert model_server.api_key not in text


def test_an_outage_that_outlasts_the_quick_retries_uses_no_attempt(workers, project, model_server, monkeypatch):
    monkeypatch.setattr("agents.runtimes.metering.OUTAGE_SECONDS", (0.01,) * 3)
    model_server.script(WRITE, *[fail(529)] * 5, SUBMIT)
    task = make_task(project)

    workers.drain()

    assert (fresh(task).status, Run.objects.count()) == ("done", 1)


def test_a_request_that_is_too_long_for_the_model_is_cut_and_pauses_nobody(workers, project, model_server, builder):
    model_server.context_window = 15_000
    model_server.script(WRITE, SUBMIT)
    task = make_task(project, description="Some words. " * 8000 + "The end.")

    workers.drain()

    assert (fresh(task).status, fresh(builder).paused_reason) == ("done", "")
    assert "characters cut" in model_server.requests[-1].text
    assert "The end." in model_server.requests[-1].text


def test_guidance_and_the_last_steps_outlast_a_compaction_whose_summary_is_empty(
    workers, project, model_server, repository
):
    repository.commit({f"{name}.log": "some words here\n" * 1200 for name in "abcd"})
    model_server.context_window = 15_000
    unread = iter([WRITE, *(call("read_file", path=f"{name}.log") for name in "abcd"), SUBMIT])
    task = make_task(project)

    def respond(seen):
        if seen.tool_names and (step := next(unread)) is WRITE:
            guide_task(task.pk, "Look in v2.", by=OPERATOR)
        return step if seen.tool_names else say("")

    model_server.respond(respond)
    workers.drain()

    request, notes = Run.objects.get().packets.latest("pk").turns[0]["text"].split("# Your notes so far")
    assert "Look in v2." in request
    assert "some words here" in notes


def test_the_model_is_asked_to_reason_about_a_task(workers, project, model_server):
    model_server.script(WRITE.but(reasoning="It needs a file."), SUBMIT)
    make_task(project)

    workers.drain()

    assert all(seen.body["thinking"] for seen in model_server.requests)
    assert model_server.requests[-1].reasoning == ["It needs a file."]
