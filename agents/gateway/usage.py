"""Reading what a call cost from the reply that passes through."""

from agents.gateway.apis import MESSAGES, RESPONSES, Api
from agents.llm.messages import COUNTS
from agents.llm.types import Json, Usage
from agents.llm.wire import split_usage

LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")


class Tally:
    """`usage` is set only once the reply is whole, as an earlier count may still rise."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._counts: Json = {}
        self.finished = False

    def read(self, event: Json) -> None:
        """Take in one streamed event, or the whole of a reply that was not streamed."""
        kind = event.get("type")
        holder = event["message"] if kind == "message_start" else event.get("response") or event
        self._counts |= {name: count for name, count in (holder.get("usage") or {}).items() if count is not None}
        if kind == "message_start":
            self._counts.pop("output_tokens", None)
        self.finished = self.finished or kind in LAST_EVENTS

    @property
    def usage(self) -> Usage | None:
        counts = self._counts
        prompt, output = ("input", "output") if self._api in (MESSAGES, RESPONSES) else ("prompt", "completion")
        if not (self.finished and f"{prompt}_tokens" in counts and f"{output}_tokens" in counts):
            return None
        if self._api is MESSAGES:
            return Usage(*(counts.get(name, 0) for name in COUNTS))
        details = counts.get(f"{prompt}_tokens_details")
        return split_usage(counts[f"{prompt}_tokens"], details, counts[f"{output}_tokens"])
