"""Separating a reply into what is shown and its `[ACTION:…]` blocks, while it is still arriving.

Nothing is decided until later text can no longer change it, so the result is the same however the stream is split.
"""

import re
from dataclasses import dataclass, field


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
PLAIN = re.compile(r"[^\[`~\n]+|.", re.DOTALL)
LINE = re.compile(r"[^\n]+|\n")
TICKS = re.compile(r"`+|~+")
BEFORE_FENCE = re.compile(r"(?:[\s>]|[-*+] |\d+[.)] )*+")
END_OF_SPAN = re.compile(r"`+|\n[ \t\r]*\n")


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
        self._line = ""
        self._fence = ""
        self._in_fence_opening = False
        self._gaps = [""]
        self._started = False

    def feed(self, piece: str) -> str:
        self._held += piece
        return self._advance(final=False)

    def end_passage(self) -> str:
        """The model has stopped writing, for good or to use a tool. What follows is a new paragraph."""
        shown = self._advance(final=True)
        self._line, self._fence, self._in_fence_opening, self._gaps = "", "", False, ["\n\n", ""]
        return shown

    def _advance(self, *, final: bool) -> str:
        text, at, shown = self._held, 0, []
        while at < len(text):
            if not self._fence and _opens_block(text, at):
                if (block := _take_block(text, at, final)) is None:
                    break
                self.blocks.append(block)
                self._gaps.append("")
                at += len(block.source)
            elif piece := self._take_text(text, at, final):
                self._follow_lines(piece)
                shown.append(self._space(piece))
                at += len(piece)
            else:
                break
        self._held = text[at:]
        return "".join(shown)

    def _take_text(self, text: str, at: int, final: bool) -> str:
        """What is certainly text from `at` on; nothing if that depends on what is still to come."""
        if not self._fence and (ticks := TICKS.match(text, at)):
            return self._take_code(text, ticks, final)
        if not self._fence and not final and _may_open_block(text, at):
            return ""
        piece = (LINE if self._fence else PLAIN).match(text, at)
        assert piece
        return piece[0]

    def _take_code(self, text: str, ticks: re.Match[str], final: bool) -> str:
        mark = ticks[0]
        if ticks.end() == len(text) and not final:
            return ""
        if len(mark) >= 3 and BEFORE_FENCE.fullmatch(self._line):
            info, newline, _ = text[ticks.end() :].partition("\n")
            if not newline and not final:
                return ""
            if "`" not in info:
                self._fence, self._in_fence_opening = mark, True
                return mark
        if mark[0] == "~":
            return mark
        for end in END_OF_SPAN.finditer(text, ticks.end()):
            if end[0].startswith("\n"):
                return mark
            if end[0] == mark and (final or end.end() < len(text)):
                return text[ticks.start() : end.end()]
        return mark if final else ""

    def _follow_lines(self, piece: str) -> None:
        if piece != "\n":
            self._line += piece
            return
        line, self._line = self._line.strip(" \t\r>"), ""
        if self._fence and not self._in_fence_opening and line.startswith(self._fence) and len(set(line)) == 1:
            self._fence = ""
        self._in_fence_opening = False

    def _space(self, piece: str) -> str:
        """Hold space back until text follows. Of the spaces around a block, the widest stands for them all."""
        if not (words := piece.strip()):
            self._gaps[-1] += piece
            return ""
        before, _, after = piece.partition(words)
        self._gaps[-1] += before
        gap = max(self._gaps, key=lambda gap: (gap.count("\n"), len(gap))) if self._started else ""
        self._gaps, self._started = [after], True
        return gap + words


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
