import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import pytest

from agents.llm import Interrupted, Reply, ToolOutput, UserText, list_models
from tests.agents.llm.asking import HELLO, ask, endpoint_of
from tests.fakes.model_server import call, calls, fail, hang, raw_call, say


def test_text_arrives_in_order_on_the_callers_thread(model_server, endpoint):
    model_server.script(say("", chunks=["Grü", "ße\u2028", "😀\n"]))
    heard = []

    reply = ask(endpoint, on_text=lambda text: heard.append((text, threading.current_thread())))

    assert heard == [(text, threading.current_thread()) for text in ("Grü", "ße\u2028", "😀\n")]
    assert (reply.text, reply.stop) == ("Grüße\u2028😀\n", "end")
    seen = model_server.requests[0]
    assert (seen.system, seen.text, seen.tool_names, seen.max_output) == ("Be brief.", "Hello", ["read"], 4000)


def test_parallel_calls_and_their_reasoning_go_back_with_the_results(model_server, endpoint):
    step = calls(call("read", path="a"), call("read", path="b"), text="Reading.")
    model_server.script(step.but(reasoning="Both matter."), say("Done."))
    thoughts = []

    reply = ask(endpoint, on_reasoning=thoughts.append, think=True)
    first, second = reply.tool_calls
    stored = replace(reply, reasoning=tuple(json.loads(json.dumps(reply.reasoning))))
    ask(endpoint, HELLO, stored, ToolOutput(second.id, "B"), UserText("Hurry"), ToolOutput(first.id, "", failed=True))

    assert (reply.stop, first.arguments, second.arguments) == ("tools", '{"path": "a"}', '{"path": "b"}')
    assert "".join(thoughts) == "Both matter."
    seen = model_server.requests[1]
    assert (seen.reasoning, seen.tool_results, seen.last) == (["Both matter."], ["(empty)", "B"], "Hurry")
    assert model_server.rejections == []


def test_usage_matches_the_bill_and_a_growing_transcript_hits_the_cache(model_server, endpoint):
    model_server.script(say("One."), say("Two."))
    system = "A long and stable prompt. " * 300

    first = ask(endpoint, system=system)
    second = ask(endpoint, HELLO, first, UserText("More"), system=system)

    assert (first.usage.cache_read, second.usage.cache_read) == (0, first.usage.prompt)
    total = {name: count + getattr(second.usage, name) for name, count in asdict(first.usage).items()}
    assert total == asdict(model_server.billed)


def test_missing_usage_is_unknown_rather_than_zero(model_server, endpoint):
    model_server.script(say("Hi").but(report_usage=False))

    assert ask(endpoint).usage is None


def test_a_reply_cut_by_the_limit_has_no_calls_and_can_be_continued(model_server, endpoint):
    model_server.script(calls(call("read", path="x" * 400), text="Reading it.").but(reasoning="Hm."), say("Sorry."))

    reply = ask(endpoint, max_output=50)

    assert (reply.stop, reply.tool_calls, reply.usage.output) == ("length", (), 50)
    assert ask(endpoint, HELLO, reply).text == "Sorry."


def test_an_empty_reply_makes_a_valid_next_request(model_server, endpoint):
    model_server.script(say("").but(reasoning="Nothing to say."), say("Here."))

    empty = ask(endpoint)

    assert ask(endpoint, HELLO, empty, UserText("Well?"), UserText("Answer.")).text == "Here."
    assert (empty.text, model_server.rejections) == ("", [])


@pytest.mark.parametrize("arguments", ['{"path": ', "[1]", '{"n": NaN}', '{"\\ud800": "\\ud800"}'])
def test_malformed_arguments_reach_the_caller_and_do_not_poison_the_transcript(model_server, endpoint, arguments):
    model_server.script(raw_call("read", arguments), say("Sorry."))

    reply = ask(endpoint)

    assert reply.tool_calls[0].arguments == arguments
    assert ask(endpoint, HELLO, reply, ToolOutput(reply.tool_calls[0].id, "Bad JSON.", failed=True)).text == "Sorry."


def test_nul_and_lone_surrogates_go_neither_way(model_server, endpoint):
    model_server.script(raw_call("read", "\0\udc00").but(text="a\0b\ud800", reasoning="\0\ud800"))
    heard = []

    reply = ask(endpoint, UserText("x\udcff"), system="\ud800", on_text=heard.append, on_reasoning=heard.append)

    assert (reply.text, reply.tool_calls[0].arguments) == ("a\ufffdb\ufffd", "\ufffd\ufffd")
    assert "".join(heard) == "\ufffd\ufffda\ufffdb\ufffd"
    assert "\\u0000" not in json.dumps(reply.reasoning) and "\\ud800" not in json.dumps(reply.reasoning)
    assert model_server.requests[0].text == "x\ufffd"


@pytest.mark.parametrize("step", [hang(), hang("Wait")], ids=["before headers", "midway"])
def test_stopping_hangs_up_on_a_silent_server(model_server, endpoint, step):
    stop = threading.Event()
    model_server.respond(lambda seen: threading.Timer(0.05, stop.set).start() or step)

    with pytest.raises(Interrupted):
        ask(endpoint, stop=stop)

    assert model_server.abandoned.wait(10)
    assert model_server.billed.prompt > 0


def test_a_call_that_is_already_stopped_sends_nothing(model_server, endpoint):
    stop = threading.Event()
    stop.set()

    with pytest.raises(Interrupted):
        ask(endpoint, stop=stop)

    assert model_server.requests == []


def test_a_callbacks_own_error_comes_out_unchanged_and_hangs_up(model_server, endpoint):
    model_server.script(hang("Wait"))

    with pytest.raises(KeyError):
        ask(endpoint, on_text={}.__getitem__)

    assert model_server.abandoned.wait(10)


def test_a_hundred_streams_at_once_each_get_their_own_reply(model_server):
    endpoint = endpoint_of(model_server, "anthropic")
    everyone = threading.Barrier(100, timeout=60)
    model_server.respond(lambda seen: say(seen.last * 5) if everyone.wait() >= 0 else None)

    with ThreadPoolExecutor(100) as pool:
        texts = list(pool.map(lambda n: ask(endpoint, UserText(f"<{n}>")).text, range(100)))

    assert texts == [f"<{n}>" * 5 for n in range(100)]


@pytest.mark.parametrize(
    ("model", "limit", "thinking"),
    [
        ("claude-sonnet-5-6", 500, {"type": "adaptive", "display": "summarized"}),
        ("claude-haiku-4-5-20251001", 4000, {"type": "enabled", "budget_tokens": 2000}),
        ("claude-haiku-4-5", 1500, None),
    ],
)
def test_thinking_suits_the_model_and_stays_within_the_limit(model_server, model, limit, thinking):
    model_server.script(say("Hi"))

    ask(endpoint_of(model_server, "anthropic"), model=model, max_output=limit, think=True)

    assert (model_server.requests[0].body.get("thinking"), model_server.rejections) == (thinking, [])


def test_a_model_that_cannot_think_still_answers(model_server, endpoint):
    model_server.script(fail(400, '"fake-model" does not support thinking'), say("Hi"))

    assert ask(endpoint, think=True).text == "Hi"
    assert not {"thinking", "reasoning", "reasoning_effort"} & model_server.requests[1].body.keys()


def test_thinking_that_an_edited_history_has_voided_is_left_out(model_server):
    endpoint = endpoint_of(model_server, "anthropic")
    model_server.script(say("One.").but(reasoning="Hm."), say("Two."))

    first = ask(endpoint)

    assert ask(endpoint, UserText("A summary."), first, UserText("More")).text == "Two."
    assert model_server.requests[1].reasoning == []


def test_one_providers_reasoning_is_not_sent_to_another(model_server):
    model_server.script(say("One.").but(reasoning="Hm."), say("Two."))

    first = ask(endpoint_of(model_server, "openai"))
    ask(endpoint_of(model_server, "anthropic"), HELLO, first, UserText("More"))

    assert (model_server.requests[1].reasoning, model_server.rejections) == ([], [])


def test_openai_stores_nothing_and_gets_the_phase_of_its_messages_back(model_server):
    endpoint = endpoint_of(model_server, "openai")
    model_server.script(say("One."), say("Two."))

    ask(endpoint, HELLO, ask(endpoint), UserText("More"), Reply("Typed by hand."))

    body = model_server.requests[1].body
    assert body["store"] is False
    assert [item.get("phase") for item in body["input"] if item["role"] == "assistant"] == ["final_answer", None]


def test_nothing_is_taken_from_the_environment(model_server, endpoint, monkeypatch):
    for vendor in ("ANTHROPIC", "OPENAI"):
        for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{vendor}_{name}", "ambient")
        monkeypatch.setenv(f"{vendor}_BASE_URL", f"{model_server.url}/ambient")
        monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", "X-Gateway: ambient\nAuthorization: Bearer ambient")
    model_server.script(say("Hi"))

    ask(endpoint)

    assert "ambient" not in str(model_server.requests[0].headers)


def test_models_are_listed_for_free(model_server, endpoint):
    assert list_models(endpoint) == model_server.models
    assert model_server.billed.total == 0


def test_importing_the_package_loads_no_heavy_library():
    heavy = "{'anthropic', 'openai', 'httpx2', 'genai_prices', 'django'}"
    code = f"import sys, agents.llm; print(sorted({heavy} & sys.modules.keys()))"

    assert subprocess.check_output([sys.executable, "-c", code], env={}, text=True) == "[]\n"
