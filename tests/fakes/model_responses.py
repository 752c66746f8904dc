"""The fake's side of OpenAI's Responses API."""

import json
import time

from tests.fakes.model_wire import (
    Rejection,
    Seen,
    check_fields,
    check_limit,
    check_tool_names,
    new_id,
    openai_error,
    require,
    seal,
    split,
    text_of,
)

FIELDS = {
    *("model", "input", "instructions", "max_output_tokens", "stream", "stream_options", "store", "include", "text"),
    *("tools", "tool_choice", "parallel_tool_calls", "max_tool_calls", "reasoning", "truncation", "metadata", "user"),
    *("prompt", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "previous_response_id"),
    *("temperature", "top_p", "top_logprobs", "service_tier", "safety_identifier", "conversation", "moderation"),
    *("access_programs", "background", "background_options", "context_management", "image", "storage_routing"),
    "client_metadata",
}
CALLS = ("function_call", "custom_tool_call")
error = openai_error


def parse(body, headers):
    check_fields(body, FIELDS)
    if (limit := body.get("max_output_tokens")) is not None:
        check_limit("max_output_tokens", limit, 16)
    require(not body.get("previous_response_id"), "Previous response not found.")
    if body["model"].startswith("gpt-4"):
        require(not body.get("reasoning"), "Unsupported parameter: 'reasoning.effort' is not supported by this model.")
    tools = _tools(body)
    for tool, _ in tools:
        if tool["type"] == "function":
            require((tool.get("parameters") or {"type": "object"}).get("type") == "object", "Invalid function schema")
    check_tool_names([tool["name"] for tool, namespace in tools if not namespace])
    seen = Seen("responses", body, body.get("instructions") or "", [], [tool["name"] for tool, _ in tools], limit)
    _read_items(seen, _input(body))
    require(seen.turns, "One of 'input' or 'previous_response_id' must be provided.")
    return seen


def _input(body):
    return [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]


def _tools(body):
    """Each tool that the client runs, with its namespace."""
    added = [tool for item in _input(body) for tool in item.get("tools", ())]
    found = []
    for tool in [*(body.get("tools") or ()), *added]:
        if tool["type"] == "namespace":
            found += [(inner, tool["name"]) for inner in tool["tools"]]
        elif tool["type"] in ("function", "custom"):
            found.append((tool, None))
    return found


def _read_items(seen, items):
    waiting = set()
    for item, following in zip(items, [*items[1:], {"role": "user"}], strict=False):
        kind = item.get("type", "message")
        if kind == "message":
            _read_message(seen, item)
        elif kind in CALLS:
            arguments = item["arguments" if kind == "function_call" else "input"]
            require(isinstance(arguments, str) and item["call_id"], "Invalid function call: expected strings")
            waiting.add(item["call_id"])
            seen.turns.append(("call", f"{item['name']} {arguments}"))
        elif kind.removesuffix("_output") in CALLS:
            require(item["call_id"] in waiting, f"No tool call found for output with call_id {item['call_id']}.")
            waiting.remove(item["call_id"])
            seen.turns.append(("tool", text_of(item["output"])))
        elif kind == "reasoning":
            require(item.get("encrypted_content"), "Item not found. Items are not persisted when `store` is false.")
            thought = text_of(item["summary"])
            require(item["encrypted_content"] == seal(thought), "The encrypted content could not be verified.")
            require(following.get("role") != "user", "A 'reasoning' item came without its required following item.")
            seen.reasoning.append(thought)
    require(not waiting, f"No tool output found for function call {waiting}.")


def _read_message(seen, item):
    role, content = item["role"], item["content"]
    require(role in ("user", "assistant", "system", "developer"), f"Invalid value for role: {role!r}")
    allowed = ("output_text", "refusal") if role == "assistant" else ("input_text", "input_image", "input_file")
    require(isinstance(content, str) or all(part["type"] in allowed for part in content), f"Supported: {allowed}")
    if role in ("system", "developer"):
        seen.system = f"{seen.system}\n{text_of(content)}".lstrip()
    else:
        seen.turns.append((role, text_of(content)))


def caching(seen):
    return True, seen.model.startswith("gpt-6")


def too_long(tokens, window):
    return Rejection("Your input exceeds the context window of this model.", error_type="context_length_exceeded")


def error_event(error_type, message):
    response = {"status": "failed", "error": {"code": error_type, "message": message}, "usage": None}
    return {"type": "response.failed", "response": response}


def _items(answer):
    """Each output item, the fields that are empty when it starts, and the events that fill them."""
    status = "incomplete" if answer.cut else "completed"
    if thought := answer.reasoning:
        item = {"type": "reasoning", "id": new_id("rs"), "summary": [{"type": "summary_text", "text": thought}]}
        if "reasoning.encrypted_content" in (answer.seen.body.get("include") or ()):
            item["encrypted_content"] = seal(thought)
        kind = "response.reasoning_summary_text.delta"
        yield item, {"summary": []}, [{"type": kind, "summary_index": 0, "delta": part} for part in split(thought, 2)]
    if answer.chunks:
        part = {"type": "output_text", "text": answer.text, "annotations": []}
        item = {"type": "message", "id": new_id("msg"), "role": "assistant", "status": status, "content": [part]}
        item["phase"] = "commentary" if answer.calls else "final_answer"
        filling = [
            {"type": "response.content_part.added", "part": part | {"text": ""}},
            *({"type": "response.output_text.delta", "delta": chunk, "logprobs": []} for chunk in answer.chunks),
            {"type": "response.output_text.done", "text": answer.text, "logprobs": []},
            {"type": "response.content_part.done", "part": part},
        ]
        yield item, {"content": [], "status": "in_progress"}, [event | {"content_index": 0} for event in filling]
    for call_id, name, arguments in answer.calls:
        tool, namespace = next((t for t in _tools(answer.seen.body) if t[0]["name"] == name), ({}, None))
        item = {"id": new_id("fc"), "call_id": call_id, "name": name, "status": status}
        item |= {"namespace": namespace} if namespace else {}
        if tool.get("type") == "custom":  # Takes free text: script it as call(name, input=text).
            text = "" if answer.cut else json.loads(arguments)["input"]
            yield item | {"type": "custom_tool_call", "input": text}, {"input": ""}, []
        else:
            deltas = [{"type": "response.function_call_arguments.delta", "delta": p} for p in split(arguments, 2)]
            yield item | {"type": "function_call", "arguments": arguments}, {"arguments": ""}, deltas


def _response(answer, output):
    usage = answer.usage
    counts = {
        "input_tokens": usage.prompt,
        "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.total,
    }
    return {
        "id": new_id("resp"),
        "object": "response",
        "created_at": int(time.time()),
        "model": answer.seen.model,
        "status": "incomplete" if answer.cut else "completed",
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if answer.cut else None,
        "output": output,
        "usage": counts if answer.report_usage else None,
    }


def whole(answer):
    return _response(answer, [item for item, _, _ in _items(answer)])


def events(answer):
    items = list(_items(answer))
    response = _response(answer, [item for item, _, _ in items])
    opening = response | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    sent = [{"type": "response.created", "response": opening}]
    for index, (item, blank, filling) in enumerate(items):
        sent.append({"type": "response.output_item.added", "output_index": index, "item": item | blank})
        sent += [event | {"output_index": index, "item_id": item["id"]} for event in filling]
        sent.append({"type": "response.output_item.done", "output_index": index, "item": item})
    sent.append({"type": f"response.{response['status']}", "response": response})
    return [event | {"sequence_number": number} for number, event in enumerate(sent)]


def is_output(event):
    return event["type"].endswith(".delta")


def is_ending(event):
    return event["type"] in ("response.completed", "response.incomplete")
