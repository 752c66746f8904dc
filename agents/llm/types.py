"""A model call and its outcome, in terms that are the same for every provider."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Failure = Literal["transient", "rate_limit", "context_full", "configuration", "no_tools"]
Stop = Literal["end", "tools", "length", "refusal", "pause"]
Json = dict[str, Any]


@dataclass(frozen=True)
class Endpoint:
    """A model server. `base_url` is spelled as the vendor's SDK takes it; empty means the vendor's own."""

    kind: str
    base_url: str = ""
    api_key: str = field(default="", repr=False)


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: Json


@dataclass(frozen=True)
class ToolCall:
    """`arguments` is the JSON text as the model wrote it, which may be malformed."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Usage:
    """Billed tokens. The four counts never overlap: `input` excludes what was read from or written to a cache."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


@dataclass(frozen=True)
class UserText:
    text: str


@dataclass(frozen=True)
class ToolOutput:
    call_id: str
    text: str
    failed: bool = False


@dataclass(frozen=True)
class Reply:
    """What the model said. `usage` is None when the server reported none.

    `reasoning` holds the provider's opaque blocks, which later calls send back unchanged.
    """

    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    stop: Stop = "end"
    usage: Usage | None = None
    reasoning: tuple[Json, ...] = ()


Turn = UserText | Reply | ToolOutput


@dataclass(frozen=True)
class Request:
    model: str
    system: str
    turns: Sequence[Turn]
    tools: Sequence[ToolSpec]
    max_output: int
    think: bool = False


class ModelError(Exception):
    """A failed call, worded for the operator.

    `rejected` is true only when the provider certainly billed nothing. `usage` is set only when the provider
    reported its final count; with neither, what the call cost is unknown.
    """

    def __init__(
        self,
        message: str,
        failure: Failure,
        *,
        rejected: bool = False,
        retry_after: float | None = None,
        usage: Usage | None = None,
    ) -> None:
        super().__init__(message)
        self.failure = failure
        self.rejected = rejected
        self.retry_after = retry_after
        self.usage = usage


class Interrupted(Exception):
    """The caller asked for the call to stop. What it cost is unknown."""
