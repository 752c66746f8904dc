"""What the three wire formats share: a reply that grows with each streamed event."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from agents.llm.turns import clean, new_call_id
from agents.llm.types import Json, Reply, Request, Stop, ToolCall, ToolSpec, Usage


@dataclass
class DraftCall:
    id: str = ""
    name: str = ""
    arguments: str = ""


class Wire(ABC):
    """One call in one wire format: it writes the request, then reads the events of the reply."""

    path: ClassVar[str]

    def __init__(self, on_text: Callable[[str], None], on_reasoning: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._on_reasoning = on_reasoning
        self.text = ""
        self.calls: list[DraftCall] = []
        self.reasoning: list[Json] = []
        self.usage: Usage | None = None
        self.stop: Stop | None = None
        self.finished = False

    @abstractmethod
    def write(self, request: Request, *, reasoning: bool) -> Json:
        """Build the body. Without `reasoning` it neither asks for any nor sends any back."""

    @abstractmethod
    def read(self, event: Json) -> None:
        """Take in one event. `stop` is set once the reply is whole, `finished` once nothing more can follow."""

    def add_text(self, text: str | None) -> None:
        if text:
            text = clean(text)
            self.text += text
            self._on_text(text)

    def show_reasoning(self, text: str | None) -> None:
        if text:
            self._on_reasoning(clean(text))

    def keep(self, block: Json) -> None:
        """Keep a block to send back, with its place among the text and calls: a moved block is refused."""
        self.reasoning.append({"wire": self.path, "text": len(self.text), "calls": len(self.calls), "block": block})

    def reply(self) -> Reply:
        if self.stop in ("length", "refusal"):
            return Reply(self.text, stop=self.stop, usage=self.usage)
        calls: dict[str, ToolCall] = {}
        for draft in self.calls:
            # Local servers leave ids out, or repeat them.
            call_id = draft.id if draft.id and draft.id not in calls else new_call_id()
            calls[call_id] = ToolCall(clean(call_id), clean(draft.name) or "unnamed", clean(draft.arguments) or "{}")
        stop: Stop = "tools" if calls else self.stop or "end"
        return Reply(self.text, tuple(calls.values()), stop, self.usage, tuple(map(clean_json, self.reasoning)))


def clean_json(block: Json) -> Json:
    """Clean every string in a JSON object."""
    return {clean(key): _clean_value(value) for key, value in block.items()}


def _clean_value(value: object) -> object:
    if isinstance(value, dict):
        return clean_json(value)
    if isinstance(value, list):
        return [_clean_value(item) for item in value]
    return clean(value) if isinstance(value, str) else value


def describe_function(tool: ToolSpec) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}


def split_usage(prompt: int, details: Json | None, output: int) -> Usage:
    """OpenAI's prompt count includes the cached tokens; ours never overlap."""
    read, written = ((details or {}).get(key) or 0 for key in ("cached_tokens", "cache_write_tokens"))
    return Usage(max(prompt - read - written, 0), read, written, output)
