import socket
import time
import traceback
from datetime import UTC, datetime
from email.utils import formatdate

import pytest

from agents.llm import Endpoint, ModelError, UserText, connection, list_models
from agents.llm.failures import status_error
from tests.agents.llm.asking import ask, endpoint_of
from tests.fakes.model_server import call, drop, fail, fail_midway, hang, say


def failure_of(endpoint, *turns, **options):
    with pytest.raises(ModelError) as caught:
        ask(endpoint, *turns, **options)
    return caught.value


@pytest.mark.parametrize(
    ("step", "failure", "words"),
    [
        (fail(500), "transient", "500"),
        (fail(529, "Overloaded"), "transient", "Overloaded"),
        (fail(429, "Slow down"), "rate_limit", "Slow down"),
        (fail(429, "Quota exceeded", error_type="insufficient_quota"), "configuration", "Add credit"),
        (fail(400, "Your credit balance is too low"), "configuration", "Add credit"),
        (fail(404, "No such model"), "configuration", "model's name"),
        (fail(400, "smol does not support tools"), "no_tools", "can call tools"),
        (fail(500, "tools param requires --jinja flag"), "no_tools", "--jinja"),
        (fail(400, "request (2718 tokens) exceeds the available context size"), "context_full", "2718"),
    ],
)
def test_an_error_status_is_classed_unbilled_and_not_retried(model_server, endpoint, step, failure, words):
    model_server.respond(lambda seen: step)

    error = failure_of(endpoint)

    assert (error.failure, error.rejected, len(model_server.requests)) == (failure, True, 1)
    assert words in str(error)


def test_a_rate_limit_says_how_long_to_wait(model_server, endpoint):
    model_server.script(fail(429, headers={"Retry-After": "604800"}))

    assert failure_of(endpoint).retry_after == 604800


def test_every_spelling_of_a_wait_is_understood():
    def wait(headers):
        return status_error(429, "Slow down", headers).retry_after

    soon = time.time() + 3600
    iso = datetime.fromtimestamp(soon, UTC).isoformat()
    openai = {"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "1m30s"}
    anthropic = {"anthropic-ratelimit-requests-remaining": "0", "anthropic-ratelimit-requests-reset": iso}

    assert wait({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert wait(openai | {"x-ratelimit-remaining-requests": "9", "x-ratelimit-reset-requests": "5h"}) == 90
    assert wait(anthropic) == pytest.approx(3600, abs=60)
    assert wait({"retry-after": formatdate(soon, usegmt=True)}) == pytest.approx(3600, abs=60)
    assert [wait({"retry-after": text}) for text in ("", "nan", "-5", "soon")] == [None] * 4


@pytest.mark.parametrize("kind", ["anthropic", "openai", "openai_compatible"])
@pytest.mark.parametrize("key", ["sk-wrong-0123456789", "sk-wrong-\n0123456789", "sk-wrong-0123456789é"])
def test_a_bad_key_is_explained_without_being_shown(model_server, kind, key):
    endpoint = endpoint_of(model_server, kind, api_key=key)

    error = failure_of(endpoint)

    assert (error.failure, error.rejected) == ("configuration", True)
    assert "API key" in str(error)
    assert "0123456789" not in "".join(traceback.format_exception(error))
    with pytest.raises(ModelError, match="API key"):
        list_models(endpoint)


def test_a_huge_error_is_cut_and_keeps_its_advice(model_server):
    model_server.script(fail(401, "x\0" * 50_000))

    message = str(failure_of(endpoint_of(model_server, "openai")))

    assert len(message) < 1000 and "\0" not in message and "API key" in message


@pytest.mark.parametrize("kind", ["anthropic", "openai", "openai_compatible"])
def test_a_prompt_over_the_window_is_context_full(model_server, kind):
    model_server.context_window = 100

    error = failure_of(endpoint_of(model_server, kind), UserText("word " * 200))

    assert (error.failure, error.rejected) == ("context_full", True)


@pytest.mark.parametrize(
    "step",
    [drop(), drop(cleanly=True), call("read").but(ending="stop"), fail_midway("overloaded_error", "Overloaded")],
    ids=["cut", "ended", "ended after a call", "error event"],
)
def test_a_stream_that_ends_early_is_transient_and_of_unknown_cost(model_server, endpoint, step):
    model_server.script(step)

    error = failure_of(endpoint)

    assert (error.failure, error.rejected, error.usage) == ("transient", False, None)


def test_an_error_inside_a_stream_is_classed_too(model_server, endpoint):
    model_server.script(fail_midway("rate_limit_error", "Slow down"))

    error = failure_of(endpoint)

    assert (error.failure, error.rejected) == ("rate_limit", False)


@pytest.mark.parametrize("step", [hang(), hang("Wait")], ids=["before headers", "midway"])
def test_a_silent_server_times_out(model_server, step, monkeypatch):
    monkeypatch.setattr(connection, "IDLE_SECONDS", 0.2)
    model_server.script(step)

    error = failure_of(endpoint_of(model_server, "anthropic"))

    assert (error.failure, error.rejected) == ("transient", False)
    assert "silent" in str(error)


def test_a_refused_connection_is_unbilled(endpoint):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{not_listening.getsockname()[1]}"

        error = failure_of(Endpoint(endpoint.kind, f"http://user:hunter2@{address}", "dummy-key"))

    assert (error.failure, error.rejected) == ("transient", True)
    assert address in str(error) and "hunter2" not in str(error)


@pytest.mark.parametrize("url", ["", "no-scheme", "http://", "http://[bad", "http://127.0.0.1:99999"])
def test_an_unusable_base_url_is_a_configuration_error(url):
    with pytest.raises(ModelError, match="base URL") as caught:
        connection.connect(Endpoint("openai_compatible", url, "dummy-key"))

    assert (caught.value.failure, caught.value.rejected) == ("configuration", True)


@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/"])
def test_ollamas_url_works_with_or_without_v1(model_server, suffix):
    model_server.script(say("Hi"))

    assert ask(Endpoint("ollama", model_server.provider("ollama")["base_url"] + suffix)).text == "Hi"


@pytest.mark.parametrize(("window", "failure"), [(4096, "configuration"), (16384, "context_full")])
def test_ollama_never_gets_a_prompt_that_it_would_cut(model_server, window, failure):
    model_server.context_window = window

    error = failure_of(endpoint_of(model_server, "ollama"), UserText("word " * window))

    assert (error.failure, error.rejected, model_server.requests) == (failure, True, [])
    assert "OLLAMA_CONTEXT_LENGTH" in str(error)


def test_ollamas_output_is_limited_to_the_room_left(model_server):
    model_server.context_window = 4096
    model_server.script(say("Hi"))

    ask(endpoint_of(model_server, "ollama"), UserText("abcd" * 3000), system="")

    assert model_server.requests[0].max_output == 1096


def test_ollama_behind_a_proxy_that_passes_only_v1_still_answers(model_server):
    model_server.script(say("Hi"))

    assert ask(Endpoint("ollama", model_server.url, model_server.api_key)).text == "Hi"
