"""Separating a reply into what is shown and its `[ACTION:…]` blocks, while it is still arriving.

Nothing is decided until later text can no longer change it, so the result is the same however the stream is split.
"""

import re
from dataclasses import dataclass, field

from chat.quoting import WORD, Quoting


def _quoted(quote: str) -> str:
    """A value. Models seldom escape, so it ends only at a quote before the next attribute or the block's end."""
    inner = rf"{quote}(?!\s*\]|[\s,]+\w+\s*=)"
    quotation = rf"(?<=[\s(\[{{=,:]){inner}(?:\\.|[^{quote}\\\n])*+{quote}"
    return rf"{quote}(?:\\.|{quotation}|{inner}|[^{quote}\\])*+{quote}"


QUOTED = "|".join(map(_quoted, "\"'"))
BLOCK = re.compile(rf"\[(?:=\s*(?:{QUOTED})|=(?!\s*[\"'])|\[[^\]]*+\]|[^=\[\]])*+\]", re.DOTALL)
BROKEN_BLOCK = re.compile(r"\[(?:\[[^\[\]]*\]|[^\]])*+\]?")
HEAD = re.compile(r"\[\w+:\s*(\w*)")
ATTRIBUTE = re.compile(rf"[\s,]+(\w+)\s*=\s*({QUOTED}|[^\s\"'\[\]]*[^\s\"'\[\],])", re.DOTALL)
ESCAPES = {"n": "\n", '"': '"', "'": "'", "\\": "\\"}

OPENER = "[ACTION:"
ANY_CASE_OPENERS = ("[action:task ", "[action:mission ")  # No more than these, as "[Action: retry]" is prose.
TEXT = re.compile(r".[^\[]*", re.DOTALL)


@dataclass(frozen=True)
class Block:
    """`problem` says why a malformed one cannot be carried out."""

    source: str
    kind: str
    attributes: dict[str, str] = field(default_factory=dict)
    problem: str = ""


class BlockParser:
    """`feed` and `end_passage` return the next text to show. Space around the whole reply and its blocks is dropped."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._held = ""
        self._quoting = Quoting()
        self._gaps = [""]
        self._started = False

    def feed(self, piece: str) -> str:
        self._held += piece
        return self._advance(final=False)

    def end_passage(self) -> str:
        """The model has stopped writing, for good or to use a tool. What follows is a new paragraph."""
        shown = self._advance(final=True)
        self._quoting, self._gaps = Quoting(), ["\n\n", ""]
        return shown

    def _advance(self, *, final: bool) -> str:
        text, at, shown = self._held, 0, []
        while at < len(text) and (taken := self._take(text, at, final)):
            if isinstance(taken, Block):
                self.blocks.append(taken)
                self._quoting.add(WORD)
                self._gaps.append("")
                at += len(taken.source)
            else:
                self._quoting.add(taken)
                shown.append(self._space(taken))
                at += len(taken)
        self._held = text[at:]
        return "".join(shown)

    def _take(self, text: str, at: int, final: bool) -> Block | str | None:
        """The block or the text that begins at `at`; None if that depends on what is still to come."""
        if _opens_block(text, at):
            if (quoted := self._quoting.is_code(text[at:], final=final)) is None:
                return None
            if not quoted:
                return _take_block(text, at, final)
        elif not final and _may_open_block(text, at):
            return None
        piece = TEXT.match(text, at)
        assert piece
        return piece[0]

    def _space(self, piece: str) -> str:
        """Hold space back until text follows."""
        if not (words := piece.strip()):
            self._gaps[-1] += piece
            return ""
        before, _, after = piece.partition(words)
        self._gaps[-1] += before
        gap = _join_gaps(self._gaps) if self._started else _indent_of_code(self._gaps[-1])
        self._gaps, self._started = [after], True
        return gap + words


def _join_gaps(gaps: list[str]) -> str:
    """Of the spaces around blocks, the widest stands for them all. Code that follows keeps its indentation."""
    widest = max(gaps, key=lambda gap: (gap.count("\n"), len(gap)))
    above, newline, _ = widest.rpartition("\n")
    return above + newline + indent if newline and (indent := _indent_of_code(gaps[-1])) else widest


def _indent_of_code(gap: str) -> str:
    indent = gap.rpartition("\n")[2]
    return indent if indent.expandtabs(4).startswith("    ") else ""


def _opens_block(text: str, at: int) -> bool:
    return text.startswith(OPENER, at) or text[at : at + 16].lower().startswith(ANY_CASE_OPENERS)


def _may_open_block(text: str, at: int) -> bool:
    return any(opener.startswith(text[at : at + 17].lower()) for opener in ANY_CASE_OPENERS)


def _take_block(text: str, at: int, final: bool) -> Block | None:
    if whole := BLOCK.match(text, at):
        return _read_block(whole[0])
    if not final:
        return None
    broken, head = BROKEN_BLOCK.match(text, at), HEAD.match(text, at)
    assert broken and head
    return Block(broken[0], head[1], problem="It lacks a closing quote or bracket.")


def _read_block(source: str) -> Block:
    head = HEAD.match(source)
    assert head
    kind, at, attributes = head[1], head.end(), dict[str, str]()
    while attribute := ATTRIBUTE.match(source, at):
        name, value = attribute[1].lower(), attribute[2]
        if name in attributes:
            return Block(source, kind, problem=f"It gives {name} twice.")
        attributes[name] = _unescape(value[1:-1]) if value[0] in "\"'" else value
        at = attribute.end()
    if rest := source[at:-1].strip(" \t\r\n,"):
        return Block(source, kind, problem=f'Expected name="value" at: {rest[:60]}')
    return Block(source, kind, attributes)


def _unescape(value: str) -> str:
    return re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[0]), value)
