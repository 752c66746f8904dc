"""The built-in agent's exchange with its model, kept within the context window."""

from collections.abc import Sequence

from agents.llm import ModelError, Reply, Request, ToolOutput, ToolSpec, Turn, UserText
from agents.models import Provider
from agents.runs.transcript import Kind
from agents.runtimes.assignment import Context
from agents.runtimes.metering import MeteredModel
from missioncontrol import limits
from missioncontrol.wording import word

COMPACT_AT = 0.85  # Of the room for a prompt.
LARGEST_PROMPT = 200_000  # Beyond this, calls get dearer and answers worse, whatever the window.
SUMMARY_TOKENS = 4000
# Their models may not reason unless asked to. Those on other servers do so by themselves, if they can.
REASON_WHEN_ASKED = (Provider.Kind.ANTHROPIC, Provider.Kind.OPENAI)


class Dialogue:
    def __init__(self, context: Context, tools: Sequence[ToolSpec]) -> None:
        self._context = context
        self._tools = tools
        self._model = MeteredModel(context)
        self._room = min(self._model.rates.context_window - self._model.max_output, LARGEST_PROMPT)
        self._turns: list[Turn] = list(context.turns)
        self._guidance: list[str] = []
        asks = context.run.provider is not None and context.run.provider.kind in REASON_WHEN_ASKED
        self._think = context.assignment.think or (asks and bool(context.assignment.conclude_with))
        context.store_packet(context.turns, tools)

    def add(self, turn: UserText | ToolOutput) -> None:
        self._turns.append(turn)

    def guide(self, guidance: str) -> None:
        """Add words that outlast a compaction."""
        self._guidance.append(guidance)
        self.add(UserText(guidance))

    def next_reply(self) -> Reply:
        if len(self._turns) > 2 and self._model.likely_tokens(self._request()) > self._room * COMPACT_AT:
            self._compact()
        try:
            reply = self._model.ask(self._request())
        except ModelError as error:
            if error.failure == "context_full":
                self._room = min(self._room, self._model.likely_tokens(self._request()))
                self._compact() if len(self._turns) > 2 else self._shorten()
            elif error.failure == "no_tools" and not self._context.assignment.conclude_with:
                self._tools = ()
                self._context.store_packet(self._context.turns)
            else:
                raise
            reply = self._model.ask(self._request())
        self._turns.append(reply)
        return reply

    def _request(self) -> Request:
        context = self._context
        return Request(context.run.model, context.system, self._turns, self._tools, self._model.max_output, self._think)

    def _shorten(self) -> None:
        self._context.transcript.add(Kind.NOTE, "The request is too long for this model, so its middle is cut.")
        self._go_on_from(limits.cut("\n\n".join(turn.text for turn in self._turns), self._room))

    def _compact(self) -> None:
        """Replace everything but the request with the model's own summary of it."""
        context = self._context
        context.transcript.add(Kind.NOTE, "The context is nearly full, so it is being compacted.")
        # As text, cut to half of the room, so that this call fits even when the last one did not.
        record = limits.cut("\n\n".join(map(_as_text, self._turns)), self._room * 3 // 2)
        ask = UserText(word("agents/compaction.txt", record=record))
        self._model.start_afresh()
        output = min(SUMMARY_TOKENS, self._model.max_output)
        summary = self._model.ask(Request(context.run.model, "You take exact notes.", [ask], (), output), quietly=True)
        # At most a third of the room, or a long request would call for another compaction at every step.
        request = limits.cut("\n\n".join([context.turns[-1].text, *self._guidance]), self._room)
        notes = summary.text.strip() or limits.cut(record, output * 3)  # Reasoning can use up the whole reply.
        self._go_on_from(word("agents/compacted.txt", request=request, summary=notes))

    def _go_on_from(self, text: str) -> None:
        resumed = UserText(self._context.redact(text))
        self._turns = [resumed]
        self._model.start_afresh()
        self._context.store_packet([resumed], self._tools)


def _as_text(turn: Turn) -> str:
    if isinstance(turn, Reply):
        calls = (f"[called {call.name} {limits.cut(call.arguments, 1500)}]" for call in turn.tool_calls)
        return "\n".join([f"You: {turn.text}", *calls])
    if isinstance(turn, ToolOutput):
        return f"Result: {limits.cut(turn.text, 3000)}"
    return f"To you: {turn.text}"
