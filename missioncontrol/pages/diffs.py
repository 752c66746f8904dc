"""A git patch as files and numbered, highlighted lines."""

import re
from dataclasses import dataclass, field
from html import escape
from typing import NamedTuple

from django.utils.safestring import SafeString, mark_safe

from missioncontrol.pages.highlighting import highlight_lines, lexer_for_file

HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
NOTES = ("new file", "deleted file", "old mode", "new mode", "rename from", "Binary files", "[…")
# These reorder or hide text, so that code would read differently from how it runs.
DECEPTIVE = re.compile("[\x00-\x08\x0b-\x1f\u200b\u2028-\u202e\u2066-\u2069]")
ROW_CLASSES = {"+": "added", "-": "removed", " ": "same"}


class Line(NamedTuple):
    """`sign` is `+`, `-` or a space for code, and empty for a hunk's header or a remark of git's."""

    sign: str
    old: int | None
    new: int | None
    text: str


@dataclass
class File:
    path: str
    notes: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    added: int = 0
    removed: int = 0


def parse_patch(patch: str) -> list[File]:
    """It also reads a patch that is cut off in the middle of a hunk."""
    files = []
    for section in re.split(r"(?m)^diff --git ", patch)[1:]:
        names, *rest = section.removesuffix("\n").split("\n")
        # Both names are the same unless the file was renamed, and then a later line gives the new one.
        file = File(_reveal(names[len(names) // 2 + 1 :].strip('"').removeprefix("b/")))
        body = next((index for index, text in enumerate(rest) if text.startswith("@@")), len(rest))
        for text in rest[:body]:
            if text.startswith("rename to "):
                file.path = _reveal(text.removeprefix("rename to ").strip('"'))
            elif text.startswith(NOTES):
                file.notes.append("binary" if text.startswith("Binary") else text.removesuffix(" mode 100644"))
        _number_lines(file, rest[body:])
        files.append(file)
    return files


def _number_lines(file: File, texts: list[str]) -> None:
    old = new = 0
    for text in texts:
        sign = text[:1]
        if sign in ROW_CLASSES:
            file.lines.append(Line(sign, None if sign == "+" else old, None if sign == "-" else new, text[1:]))
            old, new = old + (sign != "+"), new + (sign != "-")
            file.added += sign == "+"
            file.removed += sign == "-"
        else:
            if hunk := HUNK.match(text):
                old, new = int(hunk[1]), int(hunk[2])
            file.lines.append(Line("", None, None, text))


def _reveal(text: str) -> str:
    return DECEPTIVE.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text)


def render_lines(path: str, lines: list[Line]) -> SafeString:
    """Written here because a template would take twenty times as long over thousands of lines."""
    code = [_reveal(line.text.removesuffix("\r")) if line.sign else "" for line in lines]
    rows, tab_index = [], 0
    for line, html in zip(lines, highlight_lines(code, lexer_for_file(path.rpartition("/")[2])), strict=True):
        if not line.sign:
            rows.append(f'<div class="hunk">{escape(line.text)}</div>')
            continue
        place = f"line {line.new}" if line.new is not None else f"removed line {line.old}"
        rows.append(
            f'<div class="{ROW_CLASSES[line.sign]}"><button type="button" tabindex="{tab_index}" '
            f'aria-label="Comment on {place}" value="{place}"><i>{line.old or ""}</i><i>{line.new or ""}</i></button>'
            f"<code>{html}</code></div>"
        )
        tab_index = -1
    return mark_safe("".join(rows))
