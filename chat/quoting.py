"""Whether a place in Markdown that is still arriving is code: fenced, indented or between backticks."""

import re
from functools import cache, cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MARK_OF_CODE = re.compile(r"`|~~~| {4}|\t")
LINE_END = re.compile(r"\r\n?|\n")
ESCAPE_OR_SPAN = re.compile(r"\\.|(`++)(?:.*?(?<!`)\1(?!`))?", re.DOTALL)
END_OF_SPAN = re.compile(r"`+|\n[ \t\r]*\n")
WORD = "x"  # Stands in for whatever is prose and has no bearing on code.


class Quoting:
    """Follows one passage."""

    def __init__(self) -> None:
        self._markdown = ""

    def add(self, text: str) -> None:
        self._markdown += text
        vars(self).pop("_open_paragraph", None)

    def is_code(self, ahead: str, *, final: bool) -> bool | None:
        """Whether `ahead`, which follows what was added, begins in code. None while only more text can tell."""
        if not MARK_OF_CODE.search(self._markdown):
            return False
        if (paragraph := self._open_paragraph) is None:
            return True
        unclosed = {span[0] for span in ESCAPE_OR_SPAN.finditer(paragraph) if span[0] == span[1]}
        if not unclosed:
            return False
        for end in END_OF_SPAN.finditer(ahead):
            if end[0].startswith("\n"):
                return False
            if end[0] in unclosed and (final or end.end() < len(ahead)):
                return True
        return False if final else None

    @cached_property
    def _open_paragraph(self) -> str | None:
        """The prose that a next word would belong to; None in a code block."""
        tokens = _block_parser().parse(self._markdown + WORD)
        # What has ended can change nothing that follows, and need not be parsed again.
        starts = (token for token in tokens if token.level == 0 or (token.level, token.type) == (1, "list_item_open"))
        first_line = max(token.map[0] for token in starts if token.map)
        self._markdown = "\n".join(LINE_END.split(self._markdown)[first_line:])
        last = next(token for token in reversed(tokens) if token.map)
        return last.content if last.type == "inline" else None


@cache
def _block_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).disable(["inline", "reference"])
