"""Chat Completions, as Ollama and other OpenAI-compatible servers speak it."""

import re
from collections.abc import Callable

from agents.llm.turns import Prompt, alternate, valid_arguments
from agents.llm.types import Json, Reply, Request, Stop
from agents.llm.wire import DraftCall, Wire, describe_function, split_usage

# OpenAI's reasoning models refuse `max_tokens`, and many other servers know nothing else.
REFUSES_MAX_TOKENS = re.compile(r"gpt-[5-9]|o\d")
# Servers disagree on the field's name, and each wants its own back.
REASONING_FIELDS = ("reasoning_content", "reasoning")
STOPS: dict[str, Stop] = {"length": "length", "content_filter": "refusal"}


class Completions(Wire):
    path = "/chat/completions"

    def __init__(self, on_text: Callable[[str], None], on_reasoning: Callable[[str], None]) -> None:
        super().__init__(on_text, on_reasoning)
        self._drafts: dict[int | None, DraftCall] = {}
        self._thoughts: dict[str, str] = {}

    def write(self, request: Request, *, reasoning: bool) -> Json:
        messages: list[Json] = [{"role": "system", "content": request.system}] if request.system.strip() else []
        for turn in alternate(request.turns):
            messages += [self._assistant(turn, reasoning)] if isinstance(turn, Reply) else _prompt_messages(turn)
        body: Json = {
            "model": request.model,
            "max_completion_tokens" if REFUSES_MAX_TOKENS.match(request.model) else "max_tokens": request.max_output,
            "stream": True,
            "stream_options": {"include_usage": True},
            "messages": messages,
        }
        if request.tools:
            body["tools"] = [{"type": "function", "function": describe_function(tool)} for tool in request.tools]
        if reasoning and request.think:
            body["reasoning_effort"] = "high"
        return body

    def _assistant(self, reply: Reply, reasoning: bool) -> Json:
        message: Json = {"role": "assistant", "content": reply.text}
        for call in reply.tool_calls:
            function = {"name": call.name, "arguments": valid_arguments(call)}
            message.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function})
        for kept in reply.reasoning:
            if reasoning and kept.get("wire") == self.path:
                message |= kept["block"]
        return message

    def read(self, event: Json) -> None:
        for choice in event.get("choices") or ():
            delta = choice.get("delta") or {}
            if field := next((field for field in REASONING_FIELDS if delta.get(field)), None):
                self._thoughts[field] = self._thoughts.get(field, "") + delta[field]
                self.show_reasoning(delta[field])
            self.add_text(delta.get("content") or delta.get("refusal"))
            for piece in delta.get("tool_calls") or ():
                self._extend_call(piece)
            if (reason := choice.get("finish_reason")) and not self.stop:
                self.stop = STOPS.get(reason, "end")
                if self._thoughts:
                    self.keep(self._thoughts)
        # Some servers send a running count with every chunk; only one at the end is final.
        if self.stop and (usage := event.get("usage")):
            details = usage.get("prompt_tokens_details")
            self.usage = split_usage(usage["prompt_tokens"], details, usage["completion_tokens"])

    def _extend_call(self, piece: Json) -> None:
        index, call_id, function = piece.get("index"), piece.get("id"), piece.get("function") or {}
        draft = self._drafts.get(index)
        # Some servers give every call the same index, so a new id also starts a new call.
        if draft is None or (call_id and call_id != draft.id and function.get("name")):
            draft = self._drafts[index] = DraftCall(call_id or "")
            self.calls.append(draft)
        draft.name = draft.name or function.get("name") or ""
        draft.arguments += function.get("arguments") or ""


def _prompt_messages(prompt: Prompt) -> list[Json]:
    outputs = [{"role": "tool", "tool_call_id": out.call_id, "content": out.text} for out in prompt.outputs]
    # One message, because many chat templates refuse two user turns in a row.
    return [*outputs, {"role": "user", "content": "\n\n".join(prompt.texts)}] if prompt.texts else outputs
