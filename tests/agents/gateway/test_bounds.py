import json

import pytest

from agents.gateway.apis import COMPLETIONS, MESSAGES, RESPONSES
from agents.gateway.bounds import Call, Counted
from missioncontrol.errors import Refused


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def bound(api, **body):
    return Call(api, body, kind="anthropic" if api is MESSAGES else "openai", model="own")


def sent(api, max_output=5000, **body):
    return json.loads(bound(api, **body).limited_to(max_output))


@pytest.mark.parametrize(
    ("api", "body"),
    [
        (MESSAGES, {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        (MESSAGES, {"mcp_servers": [{"type": "url"}]}),
        (MESSAGES, {"fallbacks": [{"model": "dearer"}]}),
        (MESSAGES, {"thread": {"type": "continue"}}),
        (MESSAGES, {"inference_geo": "us"}),
        (MESSAGES, {"context_management": {"edits": [{"type": "compact_20260112"}]}}),
        (MESSAGES, {"messages": [user({"type": "tool_result", "content": [{"type": "document"}]})]}),
        (MESSAGES, {"messages": [user({"type": "image", "source": {"type": "file", "file_id": "file_1"}})]}),
        (RESPONSES, {"previous_response_id": "resp_1"}),
        (RESPONSES, {"conversation": "conv_1"}),
        (RESPONSES, {"background": True}),
        (RESPONSES, {"input": [{"type": "item_reference", "id": "msg_1"}]}),
        (RESPONSES, {"input": [{"id": "msg_1"}]}),
        (RESPONSES, {"input": [{"type": "reasoning", "id": "rs_1", "summary": []}]}),
        (RESPONSES, {"input": [{"type": "additional_tools", "tools": [{"type": "code_interpreter"}]}]}),
        (RESPONSES, {"input": [user({"type": "input_file", "file_data": "AAAA"})]}),
        (RESPONSES, {"tools": [{"type": "tool_search"}]}),
        (COMPLETIONS, {"n": 2}),
        (COMPLETIONS, {"web_search_options": {}}),
        (COMPLETIONS, {"prediction": {"type": "content", "content": "x"}}),
        (COMPLETIONS, {"messages": [user({"type": "input_audio"})]}),
        (COMPLETIONS, {"invented_next_year": True}),
        (COMPLETIONS, {"max_tokens": -1}),
    ],
)
def test_what_cannot_be_bounded_is_refused(api, body):
    with pytest.raises(Refused):
        bound(api, **body)


def test_a_tools_own_arguments_may_say_anything():
    use = {"type": "tool_use", "input": {"type": "document", "cache_control": {"ttl": "1h"}}}

    assert sent(MESSAGES, messages=[user(use)])["messages"][0]["content"][0]["input"]["cache_control"] == {"ttl": "1h"}


def test_dearer_service_and_long_lived_caches_are_taken_out():
    hour = {"type": "ephemeral", "ttl": "1h"}
    messages = sent(MESSAGES, speed="fast", cache_control=dict(hour), system=[text("a", cache_control=dict(hour))])
    responses = sent(RESPONSES, service_tier="priority", store=True, background=False, prompt_cache_options=hour)

    assert "1h" not in json.dumps(messages)
    assert "speed" not in messages
    assert responses == {"model": "own", "max_output_tokens": 5000, "store": False, "service_tier": "default"}


def test_a_thinking_budget_shrinks_with_the_output_limit():
    thinking = {"type": "enabled", "budget_tokens": 30_000}

    assert sent(MESSAGES, 5000, thinking=thinking)["thinking"]["budget_tokens"] == 2500
    assert "thinking" not in sent(MESSAGES, 500, thinking=thinking)


def test_an_image_counts_as_the_dearest_image_whatever_its_size():
    for source in ({"type": "url", "url": "x"}, {"type": "base64", "data": "A" * 2_000_000}):
        tokens = bound(MESSAGES, messages=[user({"type": "image", "source": source})]).prompt.most_tokens()
        assert MESSAGES.image_tokens < tokens < MESSAGES.image_tokens + 2000


def test_only_what_the_provider_has_not_counted_is_reckoned_in_bytes():
    long = "x" * 100_000
    first = Counted(bound(MESSAGES, messages=[user(text(long, cache_control={"type": "ephemeral"}))]).prompt, 25_000)

    def most(*texts, **body):
        return bound(MESSAGES, messages=[user(text(each)) for each in texts], **body).prompt.most_tokens(first)

    assert 28_000 < most(long, "y" * 3000) < 30_000
    assert most(long, long) > 125_000
    assert most(long + "!") > 100_000
    assert most(long, thinking={"type": "adaptive"}) > 100_000


def test_text_counts_in_full_even_under_the_type_of_an_image():
    message = {"role": "user", "type": "image_url", "content": "x" * 500_000}

    assert bound(COMPLETIONS, messages=[message]).prompt.most_tokens() > 500_000
