"""Turns put in the shape that every API demands, and a bound on their size."""

import json
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from agents.llm.types import Json, Reply, Request, ToolCall, ToolOutput, Turn, UserText

# The APIs refuse empty turns, unanswered calls, and a request that starts or ends with the model's own words.
NOTHING = "(empty)"
GO_ON = "Continue."
UNANSWERED = "This call was not run."

# What a provider adds around our text, in tokens. Each also covers the stand-ins above.
REQUEST_FRAMING = 128
TOOLS_PREAMBLE = 600
ITEM_FRAMING = 64


@dataclass(frozen=True)
class Prompt:
    """Everything said to the model between two of its replies."""

    outputs: list[ToolOutput]
    texts: list[str]


def clean(text: str) -> str:
    """Replace what neither UTF-8 nor PostgreSQL can hold: lone surrogates and NUL."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "\ufffd")


def alternate(turns: Sequence[Turn]) -> Iterator[Prompt | Reply]:
    """Yield prompt, reply, prompt, … with nothing empty and every call answered once."""
    calls: Sequence[ToolCall] = ()
    said: list[UserText | ToolOutput] = []
    for turn in turns:
        if isinstance(turn, Reply):
            yield _gather(calls, said)
            yield turn if turn.text.strip() or turn.tool_calls else Reply(NOTHING)
            calls, said = turn.tool_calls, []
        else:
            said.append(turn)
    yield _gather(calls, said)


def _gather(calls: Sequence[ToolCall], said: list[UserText | ToolOutput]) -> Prompt:
    outputs = {call.id: ToolOutput(call.id, UNANSWERED, failed=True) for call in calls}
    texts = []
    for turn in said:
        if isinstance(turn, ToolOutput) and turn.call_id in outputs:
            outputs[turn.call_id] = turn if turn.text.strip() else replace(turn, text=NOTHING)
        elif turn.text.strip():
            texts.append(turn.text)
    return Prompt(list(outputs.values()), texts if texts or outputs else [GO_ON])


def replay(reply: Reply, wire: str) -> list[str | ToolCall | Json]:
    """Return the reply's text, calls and the reasoning that came over `wire`, in the order they were written."""
    parts: list[str | ToolCall | Json] = []
    text_done = calls_done = 0
    for kept in reply.reasoning:
        if kept.get("wire") == wire:
            parts += [reply.text[text_done : kept["text"]], *reply.tool_calls[calls_done : kept["calls"]]]
            parts.append(kept["block"])
            text_done, calls_done = kept["text"], kept["calls"]
    parts += [reply.text[text_done:], *reply.tool_calls[calls_done:]]
    parts = [part for part in parts if not isinstance(part, str) or part.strip()]
    while isinstance(parts[-1], dict):  # Reasoning that led to nothing is refused.
        parts.pop()
    return parts


def valid_arguments(call: ToolCall) -> str:
    """Servers refuse malformed arguments in the history, even the model's own, so those go back empty."""
    try:
        arguments = json.loads(call.arguments)
        json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return "{}"
    return call.arguments if isinstance(arguments, dict) else "{}"


def new_call_id() -> str:
    return f"call_{uuid.uuid4().hex[:24]}"


def request_bytes(request: Request) -> int:
    """Bound the prompt's tokens from above: no token is shorter than a byte.

    The bound is a sum over turns, so the difference between two requests bounds what the added turns cost.
    """
    size = REQUEST_FRAMING + _size(request.system) + sum(map(_turn_bytes, request.turns))
    if request.tools:
        size += TOOLS_PREAMBLE
        size += sum(_item_bytes(tool.name, tool.description, json.dumps(tool.schema)) for tool in request.tools)
    return size


def _turn_bytes(turn: Turn) -> int:
    if isinstance(turn, UserText):
        return _item_bytes(turn.text)
    if isinstance(turn, ToolOutput):
        return _item_bytes(turn.call_id, turn.text)
    size = _item_bytes(turn.text)
    size += sum(_item_bytes(call.id, call.name, call.arguments) + ITEM_FRAMING for call in turn.tool_calls)
    if turn.reasoning:
        # Sealed reasoning is billed as the tokens it stands for, which its size here need not show.
        size += max(len(json.dumps(turn.reasoning)), turn.usage.output if turn.usage else 0)
    return size


def _item_bytes(*texts: str) -> int:
    return ITEM_FRAMING + sum(map(_size, texts))


def _size(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))
