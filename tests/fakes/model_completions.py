"""The fake's side of Chat Completions."""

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
    split,
    text_of,
)

FIELDS = {
    *("model", "messages", "max_tokens", "max_completion_tokens", "stream", "stream_options", "store", "metadata"),
    *("tools", "tool_choice", "parallel_tool_calls", "functions", "function_call", "reasoning_effort", "verbosity"),
    *("temperature", "top_p", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "top_logprobs"),
    *("n", "seed", "stop", "user", "audio", "modalities", "moderation", "prediction", "response_format"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "safety_identifier", "service_tier"),
    "web_search_options",
}
error = openai_error


def parse(body, headers):
    check_fields(body, FIELDS)
    require(body.get("stream") or not body.get("stream_options"), "'stream_options' is only allowed with 'stream'.")
    if (limit := body.get("max_completion_tokens", body.get("max_tokens"))) is not None:
        check_limit("max_tokens", limit, 1)
    require(body.get("tools") != [], "Invalid 'tools': empty array.")
    names = [tool[tool["type"]]["name"] for tool in body.get("tools", ())]
    check_tool_names(names)
    seen = Seen("completions", body, "", [], names, limit)
    waiting = set()
    for message in body["messages"]:
        _read_message(seen, message, waiting)
    require(not waiting, f"An assistant message with 'tool_calls' must be followed by tool messages: {waiting}")
    require(seen.turns, "Invalid 'messages': no user message.")
    return seen


def _read_message(seen, message, waiting):
    role, text = message["role"], text_of(message.get("content"))
    require(role in ("system", "developer", "user", "assistant", "tool"), f"Invalid value for role: {role!r}")
    require(message.get("content") is not None or message.get("tool_calls"), "Invalid 'content': got null.")
    require(message.get("tool_calls") != [], "Invalid 'tool_calls': empty array.")
    if role == "tool":
        require(message["tool_call_id"] in waiting, "A 'tool' message must answer a preceding 'tool_calls'.")
        waiting.remove(message["tool_call_id"])
    else:
        require(not waiting, f"An assistant message with 'tool_calls' must be followed by tool messages: {waiting}")
    if role in ("system", "developer"):
        seen.system = f"{seen.system}\n{text}".lstrip()
    elif text or role != "assistant":
        seen.turns.append((role, text))
    if thought := message.get("reasoning_content"):
        seen.reasoning.append(thought)
    for call in message.get("tool_calls") or ():
        json.loads(call["function"]["arguments"])  # Ollama, llama.cpp and vLLM all parse the history's arguments.
        waiting.add(call["id"])
        seen.turns.append(("call", f"{call['function']['name']} {call['function']['arguments']}"))


def caching(seen):
    return True, False


def too_long(tokens, window):
    message = f"This model's maximum context length is {window} tokens. Your messages resulted in {tokens} tokens."
    return Rejection(message, error_type="context_length_exceeded")


def error_event(error_type, message):
    return {"error": {"message": message, "type": error_type}}


def _head(answer, kind):
    return {"id": new_id("chatcmpl"), "object": kind, "created": int(time.time()), "model": answer.seen.model}


def _finish(answer):
    return "length" if answer.cut else "tool_calls" if answer.calls else "stop"


def _usage(tokens):
    return {
        "prompt_tokens": tokens.prompt,
        "prompt_tokens_details": {"cached_tokens": tokens.cache_read},
        "completion_tokens": tokens.output,
        "total_tokens": tokens.total,
    }


def _call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def whole(answer):
    message = {"role": "assistant", "content": answer.text or None}
    if answer.calls:
        message["tool_calls"] = [_call(*call) for call in answer.calls]
    choice = {"index": 0, "message": message, "finish_reason": _finish(answer)}
    return _head(answer, "chat.completion") | {"choices": [choice], "usage": _usage(answer.usage)}


def events(answer):
    head = _head(answer, "chat.completion.chunk")
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning_content": piece} for piece in split(answer.reasoning, 2)]
    deltas += [{"content": chunk} for chunk in answer.chunks]
    for index, (call_id, name, arguments) in enumerate(answer.calls):
        deltas.append({"tool_calls": [{"index": index, **_call(call_id, name, "")}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": p}}]} for p in split(arguments, 2)]
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": _finish(answer)}]}
    if answer.report_usage and (answer.seen.body.get("stream_options") or {}).get("include_usage"):
        yield head | {"choices": [], "usage": _usage(answer.usage)}
    yield "[DONE]"


def is_output(event):
    return isinstance(event, dict) and any(c["delta"] and "role" not in c["delta"] for c in event["choices"])


def is_ending(event):
    return isinstance(event, dict) and any(choice["finish_reason"] for choice in event["choices"])
