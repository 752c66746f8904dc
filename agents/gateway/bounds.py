"""Turning a program's request into one whose worst case is known, or refusing it."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

from agents.gateway.apis import COMPLETIONS, MESSAGES, RESPONSES, Api
from agents.llm.completions import REFUSES_MAX_TOKENS
from agents.llm.messages import LEAST_BUDGET
from agents.llm.types import Json
from missioncontrol.errors import Refused

# These only buy speed or storage at a price that the ledger does not know, so the call goes ahead without them.
DROPPED = ("service_tier", "speed", "store", "prompt_cache_options", "prompt_cache_retention")
LISTS = ("tools", "system", "messages", "input")
NESTED = ("content", "output", "tools")
IMAGES = ("image", "input_image", "image_url")
IMAGE_DATA = ("source", "image_url")
# These decide what the provider adds to the prompt, and which parts of it count.
SETTINGS = ("thinking", "reasoning", "context_management", "truncation", "tool_choice")
HIDDEN_PROMPT = 1000  # What a provider adds to explain tools and formats to its model.


@dataclass(frozen=True)
class Prompt:
    """A request's pieces, each as its hash and the most tokens that it can hold. A token is at least a byte."""

    settings: str
    pieces: Counter[tuple[int, int]]
    deferred: int

    def most_tokens(self, earlier: "Counted | None" = None) -> int:
        """Pieces that the provider has counted before cannot hold more tokens than it reported then."""
        unaided = _sum(self.pieces)
        if earlier and earlier.prompt.settings == self.settings:
            unaided = min(unaided, earlier.tokens + _sum(self.pieces - earlier.prompt.pieces))
        return unaided + self.deferred + HIDDEN_PROMPT


@dataclass(frozen=True)
class Counted:
    prompt: Prompt
    tokens: int


def _sum(pieces: Counter[tuple[int, int]]) -> int:
    return sum(tokens for _, tokens in pieces.elements())


class Call:
    """A request that the gateway can bound. Whichever model it names, it goes to `model`."""

    def __init__(self, api: Api, body: Any, *, kind: str, model: str) -> None:
        if not isinstance(body, dict):
            raise Refused("The request must be a JSON object.", gate="gateway")
        for name, value in body.items():
            switched_off = value in (None, False, "", []) or (name, value) == ("n", 1)
            if name not in (*api.fields, *api.limits, *DROPPED) and not switched_off:
                _refuse(f"`{name}`")
        self.api, self.kind = api, kind
        self.wanted_output = _wanted_output(api, body)
        self.body: Json = {name: value for name, value in body.items() if name in api.fields} | {"model": model}
        self.streams = bool(body.get("stream"))
        self.hides_usage = api is COMPLETIONS and not _object(body, "stream_options").get("include_usage")
        for edit in _object(body, "context_management").get("edits") or ():
            if not str(edit["type"]).startswith("clear_"):
                _refuse("compaction by the provider")
        self.prompt = self._measure()

    def limited_to(self, max_output: int) -> bytes:
        """The body to send."""
        body, limit = dict(self.body), self.api.limits[0]
        if self.api is COMPLETIONS and self.kind != "openai" and not REFUSES_MAX_TOKENS.match(body["model"]):
            limit = "max_tokens"
        body[limit] = max_output
        if self.api is COMPLETIONS and self.streams:
            body["stream_options"] = {"include_usage": True}
        if self.api is RESPONSES:
            body["store"] = False
        if self.kind == "openai":
            body["service_tier"] = "default"  # Otherwise the account's own setting applies, which may cost more.
        if self.api is MESSAGES and (budget := _object(body, "thinking").get("budget_tokens")):
            if max_output // 2 < LEAST_BUDGET and budget >= max_output:
                del body["thinking"]
                body.pop("context_management", None)
            elif budget >= max_output:
                body["thinking"] = body["thinking"] | {"budget_tokens": max_output // 2}
        return json.dumps(body).encode()

    def _measure(self) -> Prompt:
        pieces: Counter[tuple[int, int]] = Counter()
        deferred = 0
        _shorten_cache(self.body)
        for name, value in self.body.items():
            for piece in value if name in LISTS and isinstance(value, list) else [value]:
                images = sum(self._inspect(piece)) if name in LISTS else 0
                text = json.dumps(self._essence(piece) if name in LISTS else piece, ensure_ascii=False)
                tokens = len(text.encode(errors="replace")) + images * self.api.image_tokens
                if '"defer_loading": true' in text:  # It was not counted before, and may be now.
                    deferred += tokens
                else:
                    pieces[hash(text), tokens] += 1
        return Prompt(json.dumps([self.body["model"], *map(self.body.get, SETTINGS)]), pieces, deferred)

    def _inspect(self, part: Any) -> Iterator[bool]:
        """Check a message, tool or block and all that it holds, yielding whether each is an image."""
        if isinstance(part, list):
            for inner in part:
                yield from self._inspect(inner)
        if not isinstance(part, dict):
            return
        kind = part.get("type")
        run_by_client = kind == "tool_search" and part.get("execution") == "client"
        if kind is not None and kind not in self.api.parts and kind not in IMAGES and not run_by_client:
            _refuse(f"a tool or content of type `{kind}`")
        stored_reasoning = kind == "reasoning" and self.kind == "openai" and not part.get("encrypted_content")
        if part.get("file_id") or _object(part, "source").get("file_id") or part.get("audio") or stored_reasoning:
            _refuse("a reference to something that the provider stores")
        if self.api is RESPONSES and not (kind or part.get("role")):
            _refuse("a reference to something that the provider stores")
        _shorten_cache(part)
        yield kind in IMAGES
        for name in NESTED:
            yield from self._inspect(part.get(name))

    def _essence(self, part: Any) -> Any:
        """Without the cache marks, which move from call to call, and with a digest in place of each image."""
        if isinstance(part, list):
            return [self._essence(inner) for inner in part]
        if not isinstance(part, dict):
            return part
        kept = {name: value for name, value in part.items() if name != "cache_control"}
        if part.get("type") in IMAGES:
            # Only its data: a provider may ignore the type of a message, and read the text beside it.
            kept |= {name: hash(json.dumps(part[name])) for name in IMAGE_DATA if name in part}
        return kept | {name: self._essence(part[name]) for name in NESTED if name in part}


def _wanted_output(api: Api, body: Json) -> int | None:
    wanted = next((body[name] for name in api.limits if body.get(name) is not None), None)
    if wanted is not None and (type(wanted) is not int or wanted < 1):
        raise Refused("The output limit must be a positive whole number.", gate="gateway")
    return wanted


def _shorten_cache(part: Json) -> None:
    """Writing to the one-hour cache costs more than the rate that is reserved."""
    _object(part, "cache_control").pop("ttl", None)


def _object(parent: Json, name: str) -> Json:
    return value if isinstance(value := parent.get(name), dict) else {}


def _refuse(what: str) -> NoReturn:
    raise Refused(f"Mission Control's gateway refuses {what}, because it cannot bound the cost.", gate="gateway")
