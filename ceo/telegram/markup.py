"""Text as Telegram takes it: plain characters, with formatting beside them as entities, in pieces that fit.

No parse mode is used, so no character of anyone's text can be mistaken for markup.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it.token import Token

LIMIT = 4096
ROOM_FOR_OUTCOME = 400
PIECE = LIMIT - ROOM_FOR_OUTCOME
STYLES = {"strong": "bold", "heading": "bold", "em": "italic", "s": "strikethrough"}

Entity = dict[str, Any]


def measure(text: str) -> int:
    """Telegram counts UTF-16 code units, of which an emoji has two."""
    return len(text.encode("utf-16-le")) // 2


def shorten(text: str, limit: int) -> str:
    if measure(text) <= limit:
        return text
    return text.encode("utf-16-le")[: (limit - 1) * 2].decode("utf-16-le", errors="ignore").rstrip() + "…"


@dataclass
class Formatted:
    text: str = ""
    entities: list[Entity] = field(default_factory=list)

    @classmethod
    def headed(cls, text: str) -> "Formatted":
        """Literal text, whose first line is bold if others follow."""
        heading, _, rest = text.partition("\n")
        return cls(text, [{"type": "bold", "offset": 0, "length": measure(heading)}] if heading and rest else [])

    @classmethod
    def from_markdown(cls, markdown: str) -> "Formatted":
        from markdown_it import MarkdownIt

        writer = _Writer()
        for token in MarkdownIt("commonmark", {"html": False}).enable("strikethrough").parse(markdown):
            writer.add_block(token)
        return cls("".join(writer.parts).rstrip(), writer.entities)

    def split(self) -> Iterator["Formatted"]:
        """Cut between lines or words where that is possible. Formatting goes on across a cut."""
        text, units = self.text, [0, *accumulate(2 if ord(letter) > 0xFFFF else 1 for letter in self.text)]
        start = 0
        while start < len(text):
            end = min(start + PIECE, len(text))
            while units[end] - units[start] > PIECE:
                end -= 1
            if end < len(text):
                breaks = (text.rfind(gap, (start + end) // 2, end) + 1 for gap in ("\n", " "))
                end = next(filter(None, breaks), end)
            if piece := text[start:end].rstrip():
                yield Formatted(piece, list(self._within(units[start], units[start] + measure(piece))))
            start = end

    def _within(self, start: int, end: int) -> Iterator[Entity]:
        for entity in self.entities:
            first, last = max(entity["offset"], start), min(entity["offset"] + entity["length"], end)
            if first < last:
                yield entity | {"offset": first - start, "length": last - first}


class _Writer:
    """A link's address is written out, so that an agent cannot hide one behind innocent words."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.entities: list[Entity] = []
        self._length = 0
        self._opened: list[int] = []
        self._depth = 0
        self._address = ""

    def add_block(self, token: "Token") -> None:
        self._style(token)
        match token.type:
            case "inline":
                for child in token.children or []:
                    self._add_inline(child)
            case "fence" | "code_block":
                language = token.info.split()[:1]
                self._write(token.content.rstrip("\n"), type="pre", **({"language": language[0]} if language else {}))
                self._write("\n\n")
            case "list_item_open":
                self._write("  " * self._depth + (f"{token.info}. " if token.info else "• "))
                self._depth += 1
            case "list_item_close":
                self._depth -= 1
            case "blockquote_open":
                self._write("> ")
            case "paragraph_close" | "heading_close":
                self._write("\n" if token.hidden else "\n\n")
            case "bullet_list_close" | "ordered_list_close" if not self._depth and self.parts[-1] == "\n":
                self._write("\n")

    def _add_inline(self, token: "Token") -> None:
        if token.markup == "__":  # From a model, this is far more often `__init__.py` than emphasis.
            self._write("__")
            return
        self._style(token)
        match token.type:
            case "text":
                self._write(token.content)
            case "code_inline":
                self._write(token.content, type="code")
            case "softbreak" | "hardbreak":
                self._write("\n")
            case "link_open":
                self._address = "" if token.markup == "autolink" else f" ({token.attrs['href']})"
            case "link_close":
                self._write(self._address)
            case "image":
                self._write(f"{token.content} ({token.attrs['src']})")

    def _style(self, token: "Token") -> None:
        name, _, side = token.type.rpartition("_")
        if name in STYLES and side == "open":
            self._opened.append(self._length)
        elif name in STYLES:
            start = self._opened.pop()
            self.entities.append({"type": STYLES[name], "offset": start, "length": self._length - start})

    def _write(self, text: str, **entity: str) -> None:
        if entity:
            self.entities.append({**entity, "offset": self._length, "length": measure(text)})
        self.parts.append(text)
        self._length += measure(text)
