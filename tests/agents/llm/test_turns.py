import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.llm import Reply, Request, ToolCall, ToolOutput, Usage, UserText, request_bytes
from agents.llm.completions import Completions
from agents.llm.messages import Messages
from agents.llm.responses import Responses
from agents.llm.wire import clean_json
from tests.agents.llm.asking import HELLO, READ
from tests.fakes import model_completions, model_messages, model_responses

TEXTS = st.sampled_from(["", " \n", "\0\ud800", "{}", '{"a":[1,2]}', "日本語😀" * 40])


@st.composite
def transcripts(draw):
    turns = []
    for number in range(draw(st.integers(0, 7))):
        calls = tuple(ToolCall(f"c{number}_{n}", "read", draw(TEXTS)) for n in range(draw(st.integers(0, 2))))
        answered = f"c{draw(st.integers(0, number))}_{draw(st.integers(0, 1))}"
        text = draw(TEXTS)
        turns.append(draw(st.sampled_from([UserText(text), Reply(text, calls), ToolOutput(answered, text, True)])))
    return turns


@pytest.mark.parametrize(
    ("wire", "server"), [(Messages, model_messages), (Responses, model_responses), (Completions, model_completions)]
)
@settings(derandomize=True, deadline=None, database=None, max_examples=80)
@given(turns=transcripts(), system=TEXTS)
def test_any_transcript_makes_a_valid_request_within_its_bound(wire, server, turns, system):
    def measure(turns):
        request = Request("model", system, turns, [READ], 100)
        seen = server.parse(clean_json(wire(len, len).write(request, reasoning=True)), {"anthropic-version": ""})
        return sum(len(piece.encode()) for piece in seen.pieces), request_bytes(request)

    (sent_before, bound_before), (sent, bound) = measure(turns[:-1]), measure(turns)

    assert sent <= bound
    assert sent - sent_before <= bound - bound_before


def test_sealed_reasoning_counts_as_the_tokens_it_stands_for():
    reply = Reply("Hi", usage=Usage(output=20_000), reasoning=({"block": "short"},))

    assert request_bytes(Request("model", "", [HELLO, reply], [], 100)) > 20_000


def test_thinking_between_text_and_calls_goes_back_in_its_place():
    blocks = [
        {"type": "thinking", "thinking": "First.", "signature": "a"},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "c1", "name": "read", "input": {"path": "a"}},
        {"type": "redacted_thinking", "data": "b"},
        {"type": "tool_use", "id": "c2", "name": "read", "input": {}},
    ]
    wire = Messages(len, len)
    for index, block in enumerate(blocks):
        wire.read({"type": "content_block_start", "index": index, "content_block": block})
        wire.read({"type": "content_block_stop", "index": index})

    body = wire.write(Request("model", "", [HELLO, wire.reply()], [], 100), reasoning=True)

    assert body["messages"][1]["content"] == blocks


def test_calls_that_share_an_index_or_lack_an_id_stay_apart():
    wire = Completions(len, len)
    for number, piece in enumerate([{"index": 0, "id": "a"}, {"index": 0, "id": "b"}, {"index": 1}]):
        function = {"name": "read", "arguments": json.dumps({"n": number})}
        wire.read({"choices": [{"delta": {"tool_calls": [piece | {"function": function}]}}]})
    wire.read({"choices": [{"delta": {}, "finish_reason": "stop"}]})

    reply = wire.reply()

    assert [json.loads(call.arguments)["n"] for call in reply.tool_calls] == [0, 1, 2]
    assert (reply.stop, len({call.id for call in reply.tool_calls} - {""})) == ("tools", 3)
