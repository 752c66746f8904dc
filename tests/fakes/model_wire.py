"""What the fake's three wire formats share: the request as seen, the answer to give, and the checks."""

import hashlib
import json
import re
import uuid
from dataclasses import dataclass, field

LARGEST_OUTPUT = 128_000


class Rejection(Exception):
    def __init__(self, message, status=400, error_type="", headers=None):
        super().__init__(message)
        self.status, self.error_type, self.headers = status, error_type, headers or {}


@dataclass
class Seen:
    """A request in any wire format. Each turn is (role, text); the roles are user, assistant, call and tool."""

    wire: str
    body: dict
    system: str
    turns: list
    tool_names: list
    max_output: int | None
    reasoning: list = field(default_factory=list)
    headers: dict = field(default_factory=dict)

    @property
    def model(self):
        return self.body["model"]

    @property
    def text(self):
        return "\n".join(text for _, text in self.turns)

    @property
    def last(self):
        return self.turns[-1][1]

    @property
    def tool_results(self):
        return [text for role, text in self.turns if role == "tool"]

    @property
    def pieces(self):
        """The prompt in the order in which a provider caches it."""
        tools = json.dumps(self.body["tools"]) if self.body.get("tools") else ""
        return [tools, self.system, *(text for _, text in self.turns)]

    @property
    def tokens(self):
        return sum(map(count_tokens, self.pieces))


@dataclass
class Tokens:
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    @property
    def prompt(self):
        return self.input + self.cache_read + self.cache_write

    @property
    def total(self):
        return self.prompt + self.output


@dataclass
class Answer:
    """A step after the output limit has been applied. Each call is (id, name, arguments)."""

    seen: Seen
    chunks: list
    calls: list
    reasoning: str
    cut: bool
    usage: Tokens
    report_usage: bool

    @property
    def text(self):
        return "".join(self.chunks)


def count_tokens(text):
    return (len(text.encode(errors="replace")) + 3) // 4


def split(text, count):
    size = max(-(-len(text) // count), 1)
    return [text[start : start + size] for start in range(0, len(text), size)]


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def seal(*contents):
    return hashlib.sha256(json.dumps(contents).encode()).hexdigest()


def require(condition, message):
    if not condition:
        raise Rejection(message)


def check_fields(body, known):
    unknown = sorted(body.keys() - known)
    require(not unknown, f"Unknown parameter: {', '.join(unknown)}. Extra inputs are not permitted.")


def check_limit(name, value, least):
    require(type(value) is int and least <= value <= LARGEST_OUTPUT, f"{name}: must be {least} to {LARGEST_OUTPUT}")


def check_tool_names(names):
    require(len(set(names)) == len(names), "tools: Tool names must be unique.")
    for name in names:
        require(re.fullmatch(r"[\w-]{1,128}", name, re.ASCII), f"tools: {name!r} is not a valid name")


def text_of(content):
    """The text of content that is a string, nothing, or a list of parts."""
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    require(content is None or isinstance(content, str), "content: must be a string or a list")
    return content or ""


def openai_error(rejection):
    kind = "server_error" if rejection.status >= 500 else "invalid_request_error"
    code = rejection.error_type or {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(rejection.status)
    return {"error": {"message": str(rejection), "type": kind, "param": None, "code": code}}
