"""Sort a provider's complaints into our failure classes, and word them for the operator."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

from agents.llm.turns import clean
from agents.llm.types import Endpoint, Failure, ModelError

NO_CREDIT = re.compile(r"insufficient_quota|credit balance|billing_(error|hard_limit)|insufficient (credit|balance)")
USAGE_LIMIT = re.compile(r"specified (workspace )?api usage limits")
TOO_LONG = re.compile(r"context[ _](length|window|size|limit)|(prompt|input) is too long|request[ _]too[ _]large")
NO_TOOLS = re.compile(r"not support (tool|function)|(tool|function)[\w ]* not supported|tool[\w\" ]* requires --")
# An error inside a stream has no status of its own, only a type.
STATUS_OF_TYPE = {"rate_limit": 429, "authentication": 401, "permission": 403, "invalid_": 400, "policy": 400}
DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h)")
SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
LONGEST_MESSAGE = 800
SHORTEST_REAL_KEY = 8
LONGEST_WAIT = 31 * 24 * 3600


def status_error(status: int, body: object, headers: Mapping[str, str]) -> ModelError:
    failure, advice = _classify(status, str(body).lower())
    message = f"The provider answered {status}: {_quote(body)} {advice}".strip()
    return ModelError(message, failure, rejected=True, retry_after=_retry_after(headers, failure))


def stream_error(error: object) -> ModelError:
    text = str(error).lower()
    failure, advice = _classify(next((code for word, code in STATUS_OF_TYPE.items() if word in text), 500), text)
    return ModelError(f"The provider failed during its reply: {_quote(error)} {advice}".strip(), failure)


@contextmanager
def explained(endpoint: Endpoint) -> Iterator[None]:
    """Let every failure leave as a short ModelError without the key, which some servers quote back."""
    try:
        yield
    except ModelError as error:
        key = endpoint.api_key.strip()
        # A placeholder key such as "x" is hidden only as a whole word, or the message would be unreadable.
        pattern = re.escape(key) if len(key) >= SHORTEST_REAL_KEY else rf"(?<!\w){re.escape(key)}(?!\w)"
        message = re.sub(pattern, "[key]", str(error)) if key else str(error)
        half = LONGEST_MESSAGE // 2  # The advice is at the end.
        error.args = (message if len(message) <= LONGEST_MESSAGE else f"{message[:half]} … {message[-half:]}",)
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        message = f"The provider sent something that cannot be read ({type(error).__name__})."
        raise ModelError(message, "transient") from error


def _classify(status: int, text: str) -> tuple[Failure, str]:
    if status == 402 or NO_CREDIT.search(text) or USAGE_LIMIT.search(text):
        return "configuration", "Add credit to the provider's account, or raise its spending limit."
    if status == 413 or TOO_LONG.search(text):
        return "context_full", ""
    if NO_TOOLS.search(text):
        return "no_tools", "Choose a model that can call tools."
    if status == 429:
        return "rate_limit", ""
    if "more system memory" in text:
        return "configuration", "Choose a smaller model, or free some memory."
    if status in (408, 409, 425) or status >= 500:
        return "transient", ""
    if status in (401, 403):
        return "configuration", "Check the provider's API key, and that it may use this model."
    if status == 404:
        return "configuration", "Check the model's name and the provider's base URL. Ollama needs `ollama pull` first."
    return "configuration", "Check the agent's model and the provider's kind and base URL."


def _quote(body: object) -> str:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message") or body.get("detail")):
        body = inner
    return " ".join(clean(str(body or "no reason given")).split()).rstrip(".") + "."


def _retry_after(headers: Mapping[str, str], failure: Failure) -> float | None:
    waits = [_seconds(f"{headers['retry-after-ms']}ms")] if "retry-after-ms" in headers else []
    waits = waits or [_seconds(headers.get("retry-after", ""))]
    if waits == [None] and failure == "rate_limit":
        spent = [name for name, value in headers.items() if "remaining" in name and value == "0"]
        waits = [_seconds(headers.get(name.replace("remaining", "reset"), "")) for name in spent]
    return max((min(max(wait, 0), LONGEST_WAIT) for wait in waits if wait is not None), default=None)


def _seconds(value: str) -> float | None:
    """Read a wait in any of the providers' spellings: `30`, `1m30s`, an HTTP date or an ISO time."""
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    if value and not DURATION.sub("", value):
        return sum(float(count) * SECONDS[unit] for count, unit in DURATION.findall(value))
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError):
            return parse(value).timestamp() - time.time()
    return None
