"""The fake is only worth having if it is strict, and if the vendors' own SDKs accept what it sends."""

from decimal import Decimal

import anthropic
import httpx2
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsBase
from openai.types.chat.completion_create_params import CompletionCreateParamsBase
from openai.types.responses.response_create_params import ResponseCreateParamsBase

from tests.fakes import model_completions, model_messages, model_responses
from tests.fakes.model_server import call, calls, say

USER = {"role": "user", "content": "Hi"}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "read", "input": {}}]}
RESULT = {"type": "tool_result", "tool_use_id": "c", "content": "A"}
CALLING = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "read", "arguments": "{}"}}]}
VALID = {
    "messages": {"model": "claude-sonnet-5-6", "max_tokens": 50, "messages": [USER]},
    "responses": {"model": "gpt-6-luna", "input": [USER]},
    "chat/completions": {"model": "local", "messages": [USER]},
}


@pytest.fixture(scope="module")
def http():
    with httpx2.Client(trust_env=False) as client:
        yield client


@pytest.mark.parametrize(
    ("path", "fault"),
    [
        ("messages", {"temperature": 0}),
        ("messages", {"max_tokens": 500_000}),
        ("messages", {"thinking": {"type": "enabled", "budget_tokens": 1024}, "max_tokens": 4000}),
        ("messages", {"messages": [{"role": "user", "content": " "}]}),
        ("messages", {"messages": [USER, {"role": "assistant", "content": "Hello"}]}),
        ("messages", {"messages": [USER, USE, USER]}),
        ("messages", {"messages": [{"role": "user", "content": [RESULT]}]}),
        ("messages", {"messages": [USER, USE, {"role": "user", "content": [{"type": "text", "text": "x"}, RESULT]}]}),
        ("responses", {"max_tokens": 50}),
        ("responses", {"max_output_tokens": 15}),
        ("responses", {"input": [{"type": "function_call", "call_id": "c", "name": "read", "arguments": "{}"}]}),
        ("responses", {"input": [{"type": "function_call_output", "call_id": "c", "output": "A"}]}),
        ("responses", {"input": [{"type": "reasoning", "id": "rs_1", "summary": []}, USER]}),
        ("chat/completions", {"tools": []}),
        ("chat/completions", {"stream_options": {"include_usage": True}}),
        ("chat/completions", {"messages": [USER, CALLING, USER]}),
        ("chat/completions", {"messages": [USER, {"role": "tool", "tool_call_id": "c", "content": "A"}]}),
    ],
)
def test_what_the_real_api_refuses_is_refused_and_not_billed(model_server, http, path, fault):
    model_server.respond(lambda seen: say("Hello"))
    url, headers = f"{model_server.url}/v1/{path}", {"x-api-key": model_server.api_key, "anthropic-version": "1"}

    assert http.post(url, json=VALID[path] | fault, headers=headers).status_code == 400
    assert model_server.billed.total == 0
    assert http.post(url, json=VALID[path], headers=headers).status_code == 200
    assert model_server.dollars(1_000_000, "0.5") == Decimal("1.000001")


def test_every_parameter_of_the_sdks_is_known():
    sent_as_headers = {"user_profile_id", "workspace_id"}

    assert MessageCreateParamsBase.__annotations__.keys() - sent_as_headers <= model_messages.FIELDS
    assert ResponseCreateParamsBase.__annotations__.keys() <= model_responses.FIELDS
    assert CompletionCreateParamsBase.__annotations__.keys() <= model_completions.FIELDS


def test_the_sdks_own_stream_helpers_assemble_its_replies(model_server):
    model_server.respond(lambda seen: calls(call("read", name="a"), text="Reading.").but(reasoning="Hm."))
    claude = anthropic.Anthropic(base_url=model_server.url, api_key=model_server.api_key)
    gpt = openai.OpenAI(base_url=f"{model_server.url}/v1", api_key=model_server.api_key)

    with claude, claude.messages.stream(**VALID["messages"]) as stream:
        thinking, text, use = stream.get_final_message().content
    with gpt:
        with gpt.responses.stream(**VALID["responses"]) as stream:
            response = stream.get_final_response()
        with gpt.chat.completions.stream(**VALID["chat/completions"]) as stream:
            message = stream.get_final_completion().choices[0].message

    assert (thinking.thinking, text.text, use.input) == ("Hm.", "Reading.", {"name": "a"})
    assert (response.output_text, response.output[-1].arguments) == ("Reading.", '{"name": "a"}')
    assert (message.content, message.tool_calls[0].function.arguments) == ("Reading.", '{"name": "a"}')
