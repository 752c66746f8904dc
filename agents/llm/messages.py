"""Anthropic's Messages API."""

import json
import re
from collections.abc import Callable

from agents.llm.turns import Prompt, alternate, replay, valid_arguments
from agents.llm.types import Json, Reply, Request, Stop, ToolCall, Usage
from agents.llm.wire import DraftCall, Wire

CACHE = {"type": "ephemeral"}
# Models up to 4.5 take a thinking budget. Later ones refuse it and think adaptively.
BUDGETED = re.compile(r"claude-(3-|[a-z]+-4(-[015])?(-\d{8})?$)")
LEAST_BUDGET = 1024
COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
STOPS: dict[str, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
    "pause_turn": "pause",
}


class Messages(Wire):
    path = "/v1/messages"

    def __init__(self, on_text: Callable[[str], None], on_reasoning: Callable[[str], None]) -> None:
        super().__init__(on_text, on_reasoning)
        self._blocks: dict[int, Json] = {}
        self._drafts: dict[int, DraftCall] = {}
        self._counts: dict[str, int] = {}

    def write(self, request: Request, *, reasoning: bool) -> Json:
        body: Json = {
            "model": request.model,
            "max_tokens": request.max_output,
            "stream": True,
            "cache_control": CACHE,
            "messages": [self._message(turn, reasoning) for turn in alternate(request.turns)],
        }
        if request.system.strip():
            # A breakpoint of its own lets other runs of the same agent share the tools and system prompt.
            body["system"] = [{**_text(request.system), "cache_control": CACHE}]
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                for tool in request.tools
            ]
        return body | _thinking(request) if request.think and reasoning else body

    def _message(self, turn: Prompt | Reply, reasoning: bool) -> Json:
        if isinstance(turn, Reply):
            return {"role": "assistant", "content": [*map(_block, replay(turn, self.path if reasoning else ""))]}
        results = [
            {"type": "tool_result", "tool_use_id": output.call_id, "content": output.text, "is_error": output.failed}
            for output in turn.outputs
        ]
        return {"role": "user", "content": [*results, *map(_text, turn.texts)]}

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self._count(event["message"].get("usage"))
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "content_block_stop":
                self._end(event["index"])
            case "message_delta":
                self._count(event.get("usage"))
                if event.get("usage"):
                    self.usage = Usage(*(self._counts.get(name, 0) for name in COUNTS))
                if reason := event["delta"].get("stop_reason"):
                    self.stop = STOPS.get(reason, "end")
            case "message_stop":
                self.finished = True

    def _count(self, usage: Json | None) -> None:
        self._counts |= {name: count for name in COUNTS if (count := (usage or {}).get(name)) is not None}

    def _start(self, index: int, block: Json) -> None:
        self._blocks[index] = block
        if block["type"] == "tool_use":
            self._drafts[index] = DraftCall(block["id"], block["name"])
            self.calls.append(self._drafts[index])
        elif block["type"] == "text":
            self.add_text(block.get("text"))

    def _extend(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        match delta["type"]:
            case "text_delta":
                self.add_text(delta["text"])
            case "input_json_delta":
                self._drafts[index].arguments += delta["partial_json"]
            case "thinking_delta":
                block["thinking"] += delta["thinking"]
                self.show_reasoning(delta["thinking"])
            case "signature_delta":
                block["signature"] = delta["signature"]

    def _end(self, index: int) -> None:
        block = self._blocks[index]
        if block["type"] in ("thinking", "redacted_thinking"):
            self.keep(block)
        elif block["type"] == "tool_use" and not self._drafts[index].arguments:
            self._drafts[index].arguments = json.dumps(block.get("input", {}))


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _block(part: str | ToolCall | Json) -> Json:
    if isinstance(part, ToolCall):
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": json.loads(valid_arguments(part))}
    return _text(part) if isinstance(part, str) else part


def _thinking(request: Request) -> Json:
    if not BUDGETED.search(request.model):
        return {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": "high"}}
    budget = request.max_output // 2
    return {"thinking": {"type": "enabled", "budget_tokens": budget}} if budget >= LEAST_BUDGET else {}
