"""How programs can misbehave, and subscriptions, with scripts standing in for Claude Code, Codex and an ACP agent."""

import time
from textwrap import dedent

import pytest
from django.conf import settings

from agents.diagnosis import check_team
from agents.models import Budget, Packet, Run
from agents.money.budgets import ExecutionLimits
from agents.runs.guidance import give_guidance
from agents.runs.transcript import read_steps
from agents.runtimes import link
from agents.runtimes.folders import SessionFolder
from missioncontrol.actor import OPERATOR
from missioncontrol.errors import Invalid
from missions.pipeline.dispatch import dispatch_work
from missions.tasks.decisions import cancel_task
from tests.factories import fresh, make_agent, make_project, make_provider, make_task, set_limits

CREDENTIAL = "subscription-0123456789"
PRELUDE = """
import json, os, subprocess, sys, time
def emit(**event): print(json.dumps(event), flush=True)
def hear(): return json.loads(sys.stdin.readline())
def begin(): emit(type="system", subtype="init", session_id="first")
def stream(**event): emit(type="stream_event", event=event)
def speak(text): stream(type="content_block_delta", delta={"type": "text_delta", "text": text})
def succeed(text="Done."):
    open("made", "w").close()
    emit(type="result", is_error=False, result=text)
"""


@pytest.fixture
def start(workers, repository):
    def start(script, runtime="claude_code", **fields):
        repository.commit({"agent.py": PRELUDE + dedent(script)})
        project = make_project(repository, **fields)
        make_agent(project, runtime=runtime, command="python3 agent.py", credential=CREDENTIAL)
        return make_task(project)

    return start


def first_run(workers):
    return workers.until(Run.objects.exclude(ending="").order_by("pk").first)


def transcript(run):
    return "\n".join(step.text for step in read_steps(run.pk))


def test_a_subscription_gets_its_credential_and_no_key_and_shows_neither(start, workers, model_server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-servers-own-key")
    make_provider(model_server)
    script = """
        begin()
        assert not [name for name in os.environ if name.startswith("ANTHROPIC_")]
        token = os.environ["CLAUDE_CODE_OAUTH_TOKEN"]
        speak(f"It is {token[:9]}"); speak(f"{token[9:]}\\0\\ud800.")
        print("not JSON"); print("[1]")
        succeed()
    """
    task = start(script, secrets={"ANTHROPIC_API_KEY": "for-the-projects-tests"})
    workers.drain()

    run = Run.objects.get()
    assert (fresh(task).status, run.provider, run.unpriced) == ("done", None, True)
    assert "It is [redacted]" in transcript(run)


def test_a_program_that_hangs_after_its_result_has_succeeded(start, workers, monkeypatch):
    monkeypatch.setattr(link, "EXIT_GRACE_SECONDS", 0.1)
    task = start("begin(); succeed(); time.sleep(600)")
    workers.drain()

    assert fresh(task).status == "done"


def test_what_a_program_leaves_in_place_of_its_settings_does_not_stop_its_next_run(start, workers):
    script = """
        begin()
        settings = os.environ["CLAUDE_CONFIG_DIR"] + "/mcp.json"
        os.remove(settings)
        os.makedirs(settings + "/inner")
        succeed()
    """
    task = start(script)
    workers.drain()

    assert (fresh(task).status, Run.objects.get().ending) == ("done", "finished")


def test_a_silent_program_fails_at_the_idle_deadline(start, workers, monkeypatch):
    impatient = ExecutionLimits().model_copy(update={"max_idle_minutes": 0.005})
    monkeypatch.setattr(ExecutionLimits, "current", lambda: impatient)
    start("begin(); time.sleep(600)")

    assert "silent for too long" in first_run(workers).error


def test_cancelling_stops_a_program_that_never_reads_its_prompt(start, workers):
    task = start("begin(); speak('Working.'); time.sleep(600)")
    workers.until(lambda: (run := Run.objects.first()) and "Working" in transcript(run))

    cancel_task(task.pk, by=OPERATOR)

    assert first_run(workers).ending == "cancelled"


@pytest.mark.parametrize(
    ("runtime", "script", "ending"),
    [
        ("claude_code", 'succeed("You\'ve hit your weekly limit")', "rate_limit"),
        ("claude_code", 'emit(type="result", is_error=True, result="Not logged in")', "configuration"),
        ("claude_code", "sys.exit(0)", "error"),
        ("claude_code", "sys.exit(127)", "configuration"),
        ("codex", 'emit(type="turn.failed", error={"message": "You\'ve hit your usage limit."})', "rate_limit"),
        ("codex", 'emit(type="turn.completed", usage={})', "error"),
        ("acp", 'emit(id=hear()["id"], error={"code": -32000, "message": "Sign in first"})', "configuration"),
    ],
)
def test_a_failure_is_classed_whatever_the_exit_status(start, workers, runtime, script, ending):
    start(script, runtime)

    run = first_run(workers)

    assert run.ending == ending
    assert run.agent.rate_limited == (ending == "rate_limit")


def test_a_spent_quota_waits_for_the_time_it_resets_and_uses_no_attempt(start, workers):
    resets_at = int(time.time()) + 7200
    task = start(f"""
        emit(type="rate_limit_event", rate_limit_info={{"status": "rejected", "resetsAt": {resets_at}}})
        emit(type="assistant", error="rate_limit")
        emit(type="result", is_error=True, result="Come back later")
    """)
    workers.drain()

    assert Run.objects.get().agent.paused_until.timestamp() == pytest.approx(resets_at, abs=60)
    assert (fresh(task).status, fresh(task).failures) == ("queued", 0)


def test_a_token_cap_stops_a_subscription_within_one_call(start, workers):
    set_limits(max_run_tokens=2500)
    task = start("""
        while True:
            stream(type="message_start", message={"usage": {"input_tokens": 900, "output_tokens": 1}})
            stream(type="message_delta", delta={}, usage={"output_tokens": 100})
            stream(type="message_stop")
    """)
    workers.drain()

    assert (Run.objects.get().ending, fresh(task).status) == ("cap", "blocked")
    assert Budget.objects.get(key="execution").tokens_spent == 3000


def test_a_program_that_repeats_itself_is_stuck(start, workers):
    start("""
        while True:
            emit(type="assistant", message={"content": [{"type": "tool_use", "id": "a", "name": "Read", "input": {}}]})
            emit(type="user", message={"content": [{"type": "tool_result", "tool_use_id": "a", "content": "same"}]})
    """)

    assert first_run(workers).ending == "stuck"


def test_guidance_starts_another_turn_and_a_context_that_is_lost_is_told_everything(start, workers):
    task = start("""
        if "--resume=first" in sys.argv:
            sys.exit("No conversation found")
        begin(); speak("Working.")
        while not os.path.exists(os.environ["CLAUDE_CONFIG_DIR"] + "/go") and "Use tabs" not in sys.stdin.read():
            time.sleep(0.02)
        succeed()
    """)
    workers.until(lambda: (run := Run.objects.first()) and "Working" in transcript(run))

    give_guidance(task.subject, "Use tabs.", by=OPERATOR)
    max(settings.HOME.folder("sessions").glob("*/home"), key=lambda home: home.stat().st_mtime).joinpath("go").touch()
    workers.drain()

    _, resumed, afresh, *_ = (packet.turns[0]["text"] for packet in Packet.objects.order_by("pk"))
    assert "Use tabs" in resumed and task.title not in resumed
    assert "Use tabs" in afresh and task.title in afresh
    assert fresh(task).status == "done"


def test_an_acp_agent_without_http_reaches_our_tools_over_stdio(web, start, workers):
    script = """
        emit(id=hear()["id"], result={"protocolVersion": 1})
        opening = hear()
        emit(id=opening["id"], result={"sessionId": "one"})
        prompt = hear()
        emit(id="x", method="terminal/create", params={})
        assert hear()["error"]["code"] == -32601
        (server,) = opening["params"]["mcpServers"]
        params = {"name": "submit", "arguments": {"summary": "By stdio"}}
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        env = {pair["name"]: pair["value"] for pair in server["env"]}
        open("made", "w").close()
        subprocess.run([server["command"], *server["args"]], input=request.encode(), env=env, stdout=2, check=True)
        emit(id=prompt["id"], result={"stopReason": "end_turn"})
    """
    task = start(script, "acp")
    workers.drain()

    assert (fresh(task).status, fresh(task).summary) == ("done", "By stdio")


def test_settings_that_could_never_work_are_refused_and_a_credential_is_never_returned(api, model_server):
    anthropic = make_provider(model_server)

    for wrong in (
        {"runtime": "codex", "provider": anthropic},
        {"runtime": "claude_code", "provider": anthropic, "credential": CREDENTIAL},
        {"runtime": "builtin", "credential": CREDENTIAL},
        {"runtime": "acp"},
    ):
        with pytest.raises(Invalid):
            make_agent(**wrong)
    api.post("/api/agents", name="Claude", runtime="claude_code", credential=CREDENTIAL)
    assert CREDENTIAL not in str(api.get("/api/agents"))


def test_installed_programs_are_detected(api, tmp_path, monkeypatch):
    (tmp_path / "codex").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    make_agent(name="Claude", runtime="claude_code", credential=CREDENTIAL)

    found = {program["name"]: program["path"] for program in api.get("/api/agent-programs")["results"]}

    assert found == {"Claude Code": None, "Codex": str(tmp_path / "codex"), "opencode": None}
    assert "npm install" in check_team()[0].detail


def test_an_acp_agent_is_permitted_only_to_read_in_a_chat(start, workers, api):
    script = """
        emit(id=hear()["id"], result={"protocolVersion": 1})
        emit(id=hear()["id"], result={"sessionId": "one"})
        prompt = hear()
        options = [{"kind": "allow_once", "optionId": "yes"}, {"kind": "reject_once", "optionId": "no"}]
        for kind in ("read", "edit", "execute"):
            asked = {"toolCall": {"toolCallId": kind, "kind": kind}, "options": options}
            emit(id=kind, method="session/request_permission", params=asked)
            content = {"type": "text", "text": f"{kind}={hear()['result']['outcome']['optionId']};"}
            update = {"sessionUpdate": "agent_message_chunk", "content": content}
            emit(method="session/update", params={"update": update})
        emit(id=prompt["id"], result={"stopReason": "end_turn"})
    """
    task = start(script, "acp")
    cancel_task(task.pk, by=OPERATOR)
    chat = api.post("/api/conversations", agent=task.project.agents.get().pk, project=task.project_id)

    api.post(f"/api/conversations/{chat['id']}/messages", text="Change something.")
    workers.drain()

    said = "".join(step.text for step in read_steps(Run.objects.get(kind="chat").pk) if step.kind == "text")
    assert said == "read=yes;edit=no;execute=no;"


def test_a_refused_request_leaves_the_action_blocks_before_it_standing(start, workers, api):
    script = """
        emit(id=hear()["id"], result={"protocolVersion": 1})
        emit(id=hear()["id"], result={"sessionId": "one"})
        prompt = hear()
        content = {"type": "text", "text": '[ACTION:TASK title="Mend the login"] Now the docs.'}
        emit(method="session/update", params={"update": {"sessionUpdate": "agent_message_chunk", "content": content}})
        asked = {"toolCall": {"toolCallId": "a", "kind": "fetch"}, "options": []}
        emit(id="x", method="session/request_permission", params=asked)
        hear()
        emit(id=prompt["id"], result={"stopReason": "end_turn"})
    """
    task = start(script, "acp")
    cancel_task(task.pk, by=OPERATOR)
    task.project.agents.update(worker_enabled=False)
    chat = api.post("/api/conversations", agent=task.project.agents.get().pk, project=task.project_id)

    api.post(f"/api/conversations/{chat['id']}/messages", text="Add it.")
    workers.drain()

    assert "Refused fetch" in transcript(Run.objects.get(kind="chat"))
    assert task.project.tasks.filter(title="Mend the login").exists()


@pytest.mark.parametrize("network", [False, True])
def test_an_acp_agent_is_permitted_what_the_built_in_one_could_do_in_its_place(start, workers, network):
    asked = [
        ({"title": "missioncontrol_remember"}, "yes"),
        ({"title": "mcp__missioncontrol__submit"}, "yes"),
        ({"title": "mcp__missioncontrol__create_task"}, "no"),
        ({"title": "create_task (missioncontrol MCP Server)"}, "no"),
        ({"title": "missioncontrol_verdict"}, "no"),
        ({"kind": "execute", "title": "grep create_task missioncontrol"}, "yes"),
        ({"kind": "edit", "locations": [{"path": "src/new.py"}]}, "yes"),
        ({"kind": "edit", "locations": [{"path": "../beside.py"}]}, "no"),
        ({"kind": "fetch"}, "yes" if network else "no"),
        ({"kind": None, "toolCallId": "announced"}, "yes" if network else "no"),
    ]
    script = f"""
        emit(id=hear()["id"], result=dict(protocolVersion=1))
        emit(id=hear()["id"], result=dict(sessionId="one"))
        hear()
        update = dict(sessionUpdate="tool_call", toolCallId="announced", kind="fetch")
        emit(method="session/update", params=dict(update=update))
        options = [dict(kind="allow_once", optionId="yes"), dict(kind="reject_once", optionId="no")]
        answers = []
        for call in {[{"toolCallId": "new"} | call for call, _ in asked]}:
            emit(id="x", method="session/request_permission", params=dict(toolCall=call, options=options))
            answers.append(hear()["result"]["outcome"]["optionId"])
        sys.exit(" ".join(answers))
    """
    task = start(script, "acp", network=network)
    task.project.agents.update(permissions={"create_task": "denied", "remember": "requestable"})

    run = first_run(workers)

    assert run.error.endswith(". " + " ".join(answer for _, answer in asked))
    assert "do not allow create_task in this run" in transcript(run)
    assert "../beside.py is outside the worktree" in transcript(run)


def test_a_token_cap_of_zero_stops_a_subscription_too(start, workers):
    set_limits(max_run_tokens=0)
    start('emit(type="turn.completed", usage={"input_tokens": 900, "output_tokens": 100})', "codex")

    assert first_run(workers).ending == "cap"


def test_a_record_of_its_context_that_a_power_cut_emptied_does_not_stop_a_program(start, workers):
    task = start("begin(); succeed()")
    dispatch_work()
    run = Run.objects.get()
    SessionFolder(run).home.with_name("resume.json").touch()

    workers.drain()

    assert (fresh(run).ending, fresh(task).status) == ("finished", "done")
