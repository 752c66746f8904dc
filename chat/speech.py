"""What a turn said. The stream and the stored reply both derive it from the transcript, here, so they cannot differ."""

from agents.models import Agent, Run, TranscriptEntry
from chat.blocks import Block, BlockParser

Kind = TranscriptEntry.Kind


class Speech:
    def __init__(self, runtime: str) -> None:
        self.kind = Kind.OUTPUT if runtime == Agent.Runtime.COMMAND else Kind.TEXT
        self.text = ""
        self._is_built_in = runtime == Agent.Runtime.BUILTIN
        self._parser = BlockParser()
        self._passage_began = 0

    @classmethod
    def of(cls, run: Run) -> "Speech":
        """All that a run has said, taking it to have ended."""
        speech = cls(run.agent.runtime)
        for kind, text in run.entries.exclude(kind=Kind.REASONING).order_by("pk").values_list("kind", "text"):
            speech.hear(kind, text)
        speech.text += speech._parser.end_passage()
        return speech

    @property
    def blocks(self) -> list[Block]:
        return self._parser.blocks

    def hear(self, kind: str, text: str) -> str:
        """Take the next entry of the transcript, and return the text that it lets be shown."""
        if kind in TranscriptEntry.STREAMED:
            shown = self._parser.feed(text) if kind == self.kind else ""
        else:
            shown = self._parser.end_passage()
            if kind == Kind.NOTE and self._is_built_in:  # The model's call broke off, and is made again.
                del self.blocks[self._passage_began :]
            self._passage_began = len(self.blocks)
        self.text += shown
        return shown
