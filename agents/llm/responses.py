"""OpenAI's Responses API, with nothing stored on the provider's side."""

import hashlib

from agents.llm.failures import stream_error
from agents.llm.turns import Prompt, alternate, replay, valid_arguments
from agents.llm.types import Json, Reply, Request, ToolCall
from agents.llm.wire import DraftCall, Wire, describe_function, split_usage


class Responses(Wire):
    path = "/responses"
    _refused = False

    def write(self, request: Request, *, reasoning: bool) -> Json:
        items: list[Json] = []
        for turn in alternate(request.turns):
            items += self._reply_items(turn, reasoning) if isinstance(turn, Reply) else _prompt_items(turn)
        body: Json = {
            "model": request.model,
            "max_output_tokens": request.max_output,
            "stream": True,
            "store": False,
            # Requests with one key go to one cache.
            "prompt_cache_key": hashlib.sha256(request.system.encode(errors="replace")).hexdigest()[:32],
            "input": items,
        }
        if request.system.strip():
            body["instructions"] = request.system
        if request.tools:
            # Strict mode, the default here, would make every optional argument required.
            body["tools"] = [{"type": "function", "strict": False, **describe_function(tool)} for tool in request.tools]
        if reasoning:
            body["include"] = ["reasoning.encrypted_content"]
        if reasoning and request.think:
            body["reasoning"] = {"effort": "high", "summary": "auto"}
        return body

    def _reply_items(self, reply: Reply, reasoning: bool) -> list[Json]:
        items: list[Json] = []
        phase: Json = {}
        for part in replay(reply, self.path if reasoning else ""):
            if isinstance(part, str):
                content = [{"type": "output_text", "text": part, "annotations": []}]
                items.append({"type": "message", "role": "assistant", "content": content, **phase})
            elif isinstance(part, ToolCall):
                arguments = valid_arguments(part)
                items.append({"type": "function_call", "call_id": part.id, "name": part.name, "arguments": arguments})
            elif "phase" in part:
                phase = part
            else:
                items.append(part)
        return items

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta":
                self.add_text(event["delta"])
            case "response.refusal.delta":
                self.add_text(event["delta"])
                self._refused = True
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self.show_reasoning(event["delta"])
            case "response.reasoning_summary_part.done":
                self.show_reasoning("\n\n")
            case "response.output_item.added" if phase := event["item"].get("phase"):
                # Without its phase, the model later mistakes its own commentary for a final answer.
                self.keep({"phase": phase})
            case "response.output_item.done":
                self._take(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                self._end(event["type"], event["response"])

    def _take(self, item: Json) -> None:
        if item["type"] == "function_call":
            self.calls.append(DraftCall(item["call_id"], item["name"], item["arguments"]))
        elif item["type"] == "reasoning" and item.get("encrypted_content"):
            self.keep({key: item[key] for key in ("type", "id", "summary", "encrypted_content")})

    def _end(self, kind: str, response: Json) -> None:
        if usage := response.get("usage"):
            self.usage = split_usage(usage["input_tokens"], usage.get("input_tokens_details"), usage["output_tokens"])
        if kind == "response.failed":
            raise stream_error(response.get("error"))
        if self._refused or (response.get("incomplete_details") or {}).get("reason") == "content_filter":
            self.stop = "refusal"
        else:
            self.stop = "length" if kind == "response.incomplete" else "end"
        self.finished = True


def _prompt_items(prompt: Prompt) -> list[Json]:
    outputs = [{"type": "function_call_output", "call_id": out.call_id, "output": out.text} for out in prompt.outputs]
    return [*outputs, *({"role": "user", "content": text} for text in prompt.texts)]
