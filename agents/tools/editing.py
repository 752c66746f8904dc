"""The tools that change files: write_file and edit_file.

A model sees neither carriage returns nor a byte order mark, so both tools keep those as the file has them.
"""

import codecs
import difflib
import re
from contextlib import suppress
from functools import partial
from itertools import islice

from pydantic import BaseModel, Field

from agents.tools.files import FILE_BYTES, FileError, WorktreeFiles
from agents.tools.reading import number_lines, split_lines
from agents.tools.tool import Tool

LINES_COMPARED = 20_000
WIDTH_COMPARED = 200


class WriteFile(BaseModel):
    path: str
    content: str


class EditFile(BaseModel):
    path: str
    old: str = Field(min_length=1)
    new: str
    replace_all: bool = False


def writing_tools(files: WorktreeFiles) -> list[Tool]:
    edit = (
        "Replace `old` with `new` in a file. `old` must match exactly once, whitespace included, without line numbers."
    )
    return [
        Tool("write_file", "Create or overwrite a file, and any missing folders.", WriteFile, partial(_write, files)),
        Tool("edit_file", edit, EditFile, partial(_edit, files)),
    ]


def _write(files: WorktreeFiles, arguments: WriteFile) -> str:
    content = arguments.content.encode()
    with suppress(FileError):
        before = files.read(arguments.path)
        if 0 < before.count(b"\r\n") == before.count(b"\n") and b"\r" not in content:
            content = content.replace(b"\n", b"\r\n")
        if before.startswith(codecs.BOM_UTF8):
            content = codecs.BOM_UTF8 + content.removeprefix(codecs.BOM_UTF8)
    files.write(arguments.path, content)
    return f"Wrote {len(content):,} bytes to {arguments.path}."


def _edit(files: WorktreeFiles, arguments: EditFile) -> str:
    path, old, new = arguments.path, arguments.old, arguments.new
    if old == new:
        raise FileError("`old` and `new` are the same, so nothing would change.")
    text = files.read(path).decode(errors="surrogateescape")
    line_break = r"(?:\r\n|(?<!\r)\n)"
    wanted = re.compile(re.escape(old) if "\r" in old else line_break.join(map(re.escape, old.split("\n"))))
    if not (first := wanted.search(text)):
        raise FileError(f"`old` is not in {path}. {_describe_near_miss(text, old)}")
    if not arguments.replace_all and wanted.search(text, first.start() + 1):
        starts = islice(re.finditer(f"(?={wanted.pattern})", text), 10)
        places = ", ".join(str(_line_at(text, match.start())) for match in starts)
        raise FileError(f"`old` is in {path} more than once (lines {places}). Add context, or set replace_all.")
    if sum(len(new) for _ in wanted.finditer(text)) > FILE_BYTES:
        raise FileError(f"The edit would add more than {FILE_BYTES >> 20} MB to {path}.")
    if "\r" not in old + new and _uses_crlf(text, first.start()):
        new = new.replace("\n", "\r\n")
    edited, count = wanted.subn(lambda _: new, text)
    files.write(path, edited.encode(errors="surrogateescape"))
    return f"Edited {path} " + (f"at line {_line_at(text, first.start())}." if count == 1 else f"in {count} places.")


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _uses_crlf(text: str, position: int) -> bool:
    """Judged by the line at `position`, or the one before if it has no ending, since a file may mix both kinds."""
    end = text.find("\n", position)
    return text.endswith("\r\n", 0, (end if end >= 0 else text.rfind("\n")) + 1)


def _describe_near_miss(text: str, old: str) -> str:
    if "\ufffd" in old:
        return "\ufffd stands for bytes that are not UTF-8 and cannot be matched. Edit the text on either side."
    wanted = split_lines(old)
    if all(re.match(r"\d+\t", line) for line in wanted):
        return "Leave out the line numbers that read_file adds."
    lines = split_lines(text)
    squeezed = [" ".join(line.split())[:WIDTH_COMPARED] for line in lines[:LINES_COMPARED]]
    target = [" ".join(line.split())[:WIDTH_COMPARED] for line in wanted]
    anchor = max(target, key=len)
    if not (close := difflib.get_close_matches(anchor, set(squeezed), n=1)):
        return "Nothing in it is similar; read it again."
    starts = [max(at - target.index(anchor), 0) for at, line in enumerate(squeezed) if line == close[0]]
    start = max(starts, key=lambda at: sum(map(str.__eq__, squeezed[at : at + len(target)], target)))
    closest = lines[start : start + len(wanted)]
    hint = "These lines differ only in whitespace" if "".join(closest).split() == "".join(wanted).split() else None
    return "\n".join([f"{hint or 'The closest lines are'}:", *number_lines(closest, start + 1)])
