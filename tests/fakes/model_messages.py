"""The fake's side of Anthropic's Messages API."""

import json
import re

from tests.fakes.model_wire import (
    Rejection,
    Seen,
    check_fields,
    check_limit,
    check_tool_names,
    new_id,
    require,
    seal,
    split,
    text_of,
)

FIELDS = {
    *("model", "max_tokens", "messages", "system", "stream", "tools", "tool_choice", "thinking", "output_config"),
    *("cache_control", "container", "diagnostics", "inference_geo", "metadata", "service_tier", "speed"),
    "stop_sequences",
}
BETA_FIELDS = {
    *("billing_policy", "compaction", "context_management", "fallback_credit_token", "fallbacks", "mcp_servers"),
    *("resumption", "server_timeout_minutes", "thread", "output_format"),
}
ERROR_TYPES = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}
BUDGETED_MODELS = re.compile(r"claude-\w+-4-[015]")
ADAPTIVE_MODELS = re.compile(r"claude-\w+-([5-9]|4-[78])")


def parse(body, headers):
    require("anthropic-version" in headers, "anthropic-version: header is required")
    sampling = {"temperature", "top_p", "top_k"} if not ADAPTIVE_MODELS.match(body["model"]) else set()
    check_fields(body, FIELDS | sampling | (BETA_FIELDS if "anthropic-beta" in headers else set()))
    check_limit("max_tokens", body["max_tokens"], 0)
    _check_thinking(body)
    tools = body.get("tools", [])
    for tool in tools:
        if tool.get("type", "custom") == "custom":
            require(tool["input_schema"].get("type") == "object", "tools: input_schema.type must be 'object'")
    names = [tool["name"] for tool in tools if "name" in tool]
    check_tool_names(names)
    system = _blocks(body.get("system") or [])
    blocks = [block for message in body["messages"] for block in _blocks(message["content"])]
    marks = sum(bool(part.get("cache_control")) for part in (body, *tools, *system, *blocks))
    require(marks <= 4, "A maximum of 4 blocks with cache_control may be provided.")
    seen = Seen("messages", body, text_of(system), [], names, body["max_tokens"])
    _read_messages(seen)
    return seen


def _check_thinking(body):
    thinking = body.get("thinking") or {"type": "disabled"}
    kind = thinking["type"]
    require(kind in ("enabled", "disabled", "adaptive", "between_tools"), "thinking.type: unknown value")
    refused = {"enabled": ADAPTIVE_MODELS, "adaptive": BUDGETED_MODELS}.get(kind)
    require(not (refused and refused.match(body["model"])), f'"thinking.type.{kind}" is not supported for this model')
    if kind == "enabled":
        require(1024 <= thinking["budget_tokens"] < body["max_tokens"], "thinking.budget_tokens: out of range")


def _blocks(content):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for block in blocks:
        require(block["type"] != "text" or block["text"].strip(), "text content blocks must be non-empty")
    return blocks


def _read_messages(seen):
    messages = seen.body["messages"]
    spoken = [message["role"] for message in messages if message["role"] != "system"]
    require(spoken, "messages: at least one message is required")
    require(messages[0]["role"] != "system", "messages.0: use the top-level `system` parameter")
    require(spoken[-1] == "user", "This model does not support prefill. The conversation must end with a user message.")
    waiting, used, previous = set(), set(), None
    for message in messages:
        role, blocks = message["role"], _blocks(message["content"])
        require(role in ("user", "assistant", "system"), f"messages: unexpected role {role!r}")
        require(blocks, "messages: all messages must have non-empty content")
        require(blocks[-1]["type"] != "thinking", "The final block in an assistant message cannot be `thinking`.")
        require(not waiting or role in ("user", previous), f"`tool_use` ids without `tool_result` blocks: {waiting}")
        for block in blocks:
            _read_block(seen, role, block, waiting, used)
        previous = role
    require(not waiting, f"`tool_use` ids were found without `tool_result` blocks immediately after: {waiting}")


def _read_block(seen, role, block, waiting, used):
    if block["type"] == "tool_result":
        require(role == "user" and block["tool_use_id"] in waiting, "unexpected `tool_use_id` in `tool_result`")
        require(block.get("content") or not block.get("is_error"), "content cannot be empty if `is_error` is true")
        waiting.remove(block["tool_use_id"])
        seen.turns.append(("tool", text_of(block.get("content"))))
        return
    require(role == "assistant" or not waiting, "`tool_result` blocks must come first after `tool_use`")
    if block["type"] == "tool_use":
        require(role == "assistant" and isinstance(block["input"], dict), "tool_use.input: must be a dictionary")
        require(re.fullmatch(r"[\w-]+", block["id"]) and block["id"] not in used, "`tool_use` ids must be unique")
        waiting.add(block["id"])
        used.add(block["id"])
        seen.turns.append(("call", f"{block['name']} {json.dumps(block['input'])}"))
    elif block["type"] == "thinking":
        require(block["signature"] == _sign(seen, block["thinking"]), "Invalid `signature` in `thinking` block.")
        seen.reasoning.append(block["thinking"])
    elif block["type"] == "text":
        seen.turns.append(("assistant" if role == "assistant" else "user", block["text"]))


def _sign(seen, thinking):
    """Thinking is bound to everything that came before it."""
    return seal(thinking, seen.system, seen.tool_names, seen.turns)


def caching(seen):
    """Whether this request reads the cache, and whether writing to it is billed."""
    asked = '"cache_control"' in json.dumps(seen.body)
    return asked, asked


def too_long(tokens, window):
    return Rejection(f"prompt is too long: {tokens} tokens > {window} maximum")


def error(rejection):
    fallback = "api_error" if rejection.status >= 500 else "invalid_request_error"
    kind = rejection.error_type or ERROR_TYPES.get(rejection.status, fallback)
    return {"type": "error", "error": {"type": kind, "message": str(rejection)}}


def error_event(error_type, message):
    return error(Rejection(message, error_type=error_type))


def _content(answer):
    """Each block as it starts, its deltas, and the fields that it ends with."""
    if thought := answer.reasoning:
        signature = _sign(answer.seen, thought)
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in split(thought, 2)]
        deltas.append({"type": "signature_delta", "signature": signature})
        start = {"type": "thinking", "thinking": "", "signature": ""}
        yield start, deltas, {"thinking": thought, "signature": signature}
    if answer.chunks:
        deltas = [{"type": "text_delta", "text": chunk} for chunk in answer.chunks]
        yield {"type": "text", "text": ""}, deltas, {"text": answer.text}
    for call_id, name, arguments in answer.calls:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ["", *split(arguments, 2)]]
        yield {"type": "tool_use", "id": call_id, "name": name, "input": {}}, deltas, {"input": arguments}


def _message(answer):
    usage = answer.usage
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": answer.seen.model,
        "content": [],
        "stop_reason": "max_tokens" if answer.cut else "tool_use" if answer.calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.output,
        },
    }


def whole(answer):
    content = [start | end for start, _, end in _content(answer)]
    for block in content:
        if block["type"] == "tool_use":
            block["input"] = {} if answer.cut else json.loads(block["input"])
    return _message(answer) | {"content": content}


def events(answer):
    message = _message(answer)
    opening = message | {"stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    yield {"type": "ping"}
    for index, (start, deltas, _) in enumerate(_content(answer)):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    usage = {"usage": {"output_tokens": answer.usage.output}} if answer.report_usage else {}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None}, **usage}
    yield {"type": "message_stop"}


def is_output(event):
    return event["type"] == "content_block_delta" and event["delta"].get("partial_json") != ""


def is_ending(event):
    return event["type"] == "message_delta"
