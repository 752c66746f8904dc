"""Noticing that a model is getting nowhere."""

from collections.abc import Sequence

from agents.llm import ToolCall, ToolOutput
from agents.runs.lifecycle import Ending, Outcome

REPEATS = 4
LONGEST_CYCLE = 3
IDLE_REPLIES = 3
FAILED_STEPS = 10


class Progress:
    def __init__(self) -> None:
        self._steps: list[int] = []
        self._last_tool = ""
        self._idle_replies = 0
        self._failed_steps = 0

    def note(self, calls: Sequence[ToolCall], outputs: Sequence[ToolOutput]) -> None:
        pairs = zip(calls, outputs, strict=True)
        self._steps.append(hash(tuple((call.name, call.arguments, output.text) for call, output in pairs)))
        self._last_tool = calls[-1].name
        self._idle_replies = 0
        self._failed_steps = self._failed_steps + 1 if all(output.failed for output in outputs) else 0

    def note_idle_reply(self) -> None:
        self._idle_replies += 1

    def reason_to_halt(self) -> Outcome | None:
        if any(self._steps[-size * REPEATS :] == self._steps[-size:] * REPEATS for size in self._cycle_sizes()):
            return Outcome(
                Ending.STUCK, f"The model is stuck: it keeps calling {self._last_tool} with the same result."
            )
        if self._idle_replies >= IDLE_REPLIES:
            return Outcome(Ending.ERROR, f"The model answered {IDLE_REPLIES} times in a row without calling a tool.")
        if self._failed_steps >= FAILED_STEPS:
            return Outcome(Ending.ERROR, f"The model's last {FAILED_STEPS} tool calls all failed.")
        return None

    def _cycle_sizes(self) -> range:
        return range(1, min(LONGEST_CYCLE, len(self._steps) // REPEATS) + 1)
