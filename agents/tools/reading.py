"""The tools that look at a project: read_file, glob and grep."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice

from pydantic import BaseModel, Field

from agents.tools.files import FileError, Files
from agents.tools.tool import Tool
from missioncontrol.errors import Invalid
from missioncontrol.limits import TOOL_OUTPUT

PAGE_LINES = 1000
PAGE_SIZE = TOOL_OUTPUT - 200  # Leaves room for the note that says how to go on.
LINE_WIDTH = 2000
GLOB_RESULTS = 500
GREP_RESULTS = 200
ALTERNATIVES = 64


class ReadFile(BaseModel):
    path: str
    offset: int = Field(1, ge=0, description="First line")
    limit: int = Field(PAGE_LINES, ge=1)


class Glob(BaseModel):
    pattern: str


class Grep(BaseModel):
    pattern: str
    path: str | None = Field(None, description="Only this file, folder or glob")


def reading_tools(files: Files) -> list[Tool]:
    definitions: list[tuple[str, str, type[BaseModel], Callable[..., str]]] = [
        ("read_file", "Read a text file, with line numbers.", ReadFile, _read_file),
        ("glob", "List files matching a pattern such as src/**/*.{js,ts}. Skips ignored files.", Glob, _glob),
        ("grep", "Search file contents with a regular expression. Skips ignored files.", Grep, _grep),
    ]
    return [
        Tool(name, description, arguments, partial(function, files), read_only=True)
        for name, description, arguments, function in definitions
    ]


def split_lines(text: str) -> list[str]:
    """Lines as git and grep count them; str.splitlines also breaks at form feeds and the like."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")


def number_lines(lines: Iterable[str], first: int) -> Iterable[str]:
    return (f"{number}\t{line}" for number, line in enumerate(lines, first))


def _read_file(files: Files, arguments: ReadFile) -> str:
    content = files.read(arguments.path)
    if b"\0" in content[:8000]:  # Git's own test.
        raise FileError(f"{arguments.path} is a binary file of {len(content):,} bytes.")
    if not content:
        return "[empty file]"
    lines = split_lines(content.decode("utf-8-sig", "replace"))
    skipped = max(arguments.offset - 1, 0)
    if skipped >= len(lines):
        raise FileError(f"{arguments.path} has only {len(lines)} lines.")
    page = _fill_page(number_lines(lines[skipped : skipped + arguments.limit], skipped + 1))
    if (last := skipped + len(page)) < len(lines):
        page.append(f"[lines {skipped + 1}-{last} of {len(lines)}; continue with offset {last + 1}]")
    return "\n".join(page)


def _glob(files: Files, arguments: Glob) -> str:
    return _list_results(list(filter(_compile_glob(arguments.pattern), files.paths())), GLOB_RESULTS)


def _grep(files: Files, arguments: Grep) -> str:
    found = files.search(arguments.pattern)
    if arguments.path:
        wanted = _compile_glob(arguments.path)
        found = [line for line in found if wanted(re.split(r":\d+:", line, maxsplit=1)[0])]
    return _list_results(found, GREP_RESULTS)


def _list_results(results: list[str], most: int) -> str:
    page = _fill_page(islice(results, most))
    if len(page) < len(results):
        page.append(f"[{len(results) - len(page):,} more; narrow the pattern]")
    return "\n".join(page) or "[no matches]"


def _fill_page(lines: Iterable[str]) -> list[str]:
    page, size = [], 0
    for line in lines:
        if len(line) > LINE_WIDTH:
            line = f"{line[:LINE_WIDTH]}[… {len(line) - LINE_WIDTH:,} characters cut]"
        if (size := size + len(line) + 1) > PAGE_SIZE:
            break
        page.append(line)
    return page


def _compile_glob(pattern: str) -> Callable[[str], bool]:
    """As in .gitignore, a pattern without a slash matches at any depth, and a folder stands for all that is in it."""
    if pattern.startswith("/") or ".." in pattern.split("/"):
        raise Invalid(pattern="Give a pattern relative to the repository's root.")
    choices = [
        [part for part in (choice if "/" in choice else f"**/{choice}").split("/") if part not in ("", ".")]
        for choice in islice(_expand_braces(pattern), ALTERNATIVES + 1)
    ]
    if len(choices) > ALTERNATIVES:
        raise Invalid(pattern=f"Use at most {ALTERNATIVES} alternatives.")
    return lambda path: any(_matches(choice, path.split("/")) for choice in choices)


def _expand_braces(pattern: str) -> Iterable[str]:
    pending = [pattern]
    while pending:
        text = pending.pop()
        if braces := re.search(r"\{([^{}]*,[^{}]*)\}", text):
            pending += [text[: braces.start()] + option + text[braces.end() :] for option in braces[1].split(",")]
        else:
            yield text


def _matches(pattern: list[str], names: list[str]) -> bool:
    reached = {0}
    for part in pattern:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            # Equality too, for folders such as app/[id] whose name reads as a character class.
            reached = {
                at + 1 for at in reached if at < len(names) and (names[at] == part or fnmatchcase(names[at], part))
            }
        if not reached:
            return False
    return True
