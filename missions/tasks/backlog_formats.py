"""Reading a backlog: a Markdown list or checklist, or the output of `gh issue list --json`."""

import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pydantic import BaseModel

from missioncontrol import limits
from missioncontrol.errors import Invalid
from missioncontrol.validation import Text, Title, parse

LISTS = ("bullet_list", "ordered_list")
BOX = re.compile(r"\[\s*([xX✓✔-]?)\s*\](?![(\[])\s*")
COLOURS = re.compile(r"\x1b\[[\d;]*m")
NEW_SENTENCE = re.compile(r"\A.{1,60}\n(?=[A-Z])")  # A line that short was not wrapped for want of room.
FRONT_MATTER = re.compile(r"\A---\n\w[\w -]*:.*?\n---\n", re.DOTALL)
FINISHED_SECTION = re.compile(r"\W*(done|completed?|finished|shipped|archived?|won['’]t do)\W*", re.IGNORECASE)  # noqa: RUF001
SHORT_TITLE = 120


@dataclass(frozen=True)
class Item:
    """`identity` is what a later import knows it by, and `section` the heading or group that it stands under."""

    identity: str
    title: str
    description: str = ""
    tags: list[str] = field(default_factory=list)
    section: str = ""
    done: bool = False


def read_backlog(text: str) -> list[Item]:
    if re.match(r"\s*(\[\s*[{\]\"](?!\s+\w)|\{)", text):
        return _read_issues(text)
    if items := _read_markdown(text):
        return items
    raise Invalid(text="There is no list in it. Give a Markdown list, or the output of `gh issue list --json`.")


class _Label(BaseModel):
    name: Title


class _Issue(BaseModel):
    title: Title
    number: int | None = None
    body: Text | None = None
    url: Text | None = None
    state: str | None = None
    closed: bool | None = None
    labels: list[_Label] | None = None


class _Issues(BaseModel):
    issues: list[_Issue]


def _read_issues(text: str) -> list[Item]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Invalid(text=f"It is not the one JSON array that `gh issue list --json` prints: {error}.") from None
    return [_item_of_issue(issue) for issue in parse(_Issues, {"issues": data}).issues]


def _item_of_issue(issue: _Issue) -> Item:
    number = str(issue.number or (issue.url or "").rpartition("/")[2])
    source = f"From issue {issue.url or f'#{number}'}" if number else ""
    return Item(
        identity=f"issue {number}" if number else issue.title,
        title=issue.title,
        description=f"{issue.body or ''}\n\n{source}".strip(),
        tags=[label.name for label in issue.labels or []][:50],
        done=bool(issue.closed) or (issue.state or "").lower() == "closed",
    )


def _read_markdown(text: str) -> list[Item]:
    text = COLOURS.sub("", text).replace("\r", "\n").replace("\N{NO-BREAK SPACE}", " ")  # As pasted from elsewhere.
    text = FRONT_MATTER.sub("", textwrap.dedent("\n".join(map(str.rstrip, text.split("\n")))) + "\n")
    text = re.sub(r"(?m)^([ \t]*[-*+])(?=\[[ xX]?\])", r"\1 ", text)  # A box that was typed without its space.
    lines, items = text.split("\n"), list[Item]()
    headings: dict[str, str] = {}
    for node in SyntaxTreeNode(MarkdownIt().enable("strikethrough").parse(text)).children:
        if node.type == "heading":
            headings = {tag: words for tag, words in headings.items() if tag < node.tag} | {node.tag: _plain(node)}
        elif node.type in LISTS:
            finished = any(map(FINISHED_SECTION.fullmatch, headings.values()))
            section = next(reversed(headings.values()), "")
            items += [replace(item, done=item.done or finished) for item in _read_list(node, lines, section)]
    return _tell_apart(items)


def _read_list(node: SyntaxTreeNode, lines: list[str], section: str, *, boxes_only: bool = False) -> Iterator[Item]:
    """What is nested describes its item, unless that is finished or merely groups a checklist."""
    for entry in node.children:
        source, title = _first_paragraph(entry)
        box, sublists = BOX.match(source), [child for child in entry.children if child.type in LISTS]
        title = BOX.sub("", title, count=1) if box else title
        done = bool(box and box[1]) or re.fullmatch(r"~~.*~~\W*", source[box.end() if box else 0 :], re.S) is not None
        is_group = not box and any(_has_box(inner) for sublist in sublists for inner in sublist.walk())
        if title and not is_group and (box or not boxes_only):
            yield _item_of_entry(entry, lines, title, section, done)
        if is_group or done or not title:
            for sublist in sublists:
                yield from _read_list(sublist, lines, title.rstrip(":") or section, boxes_only=done or boxes_only)


def _item_of_entry(entry: SyntaxTreeNode, lines: list[str], title: str, section: str, done: bool) -> Item:
    first = entry.children[0]
    assert entry.map and first.map
    identity, remark = title, ""
    if found := NEW_SENTENCE.search(_text_of(first)):
        remark = " ".join(_text_of(first)[found.end() :].split())
        title = title.removesuffix(remark).rstrip() or title
    too_long = len(title) > limits.TITLE
    loses_something = too_long or any(node.type in ("link", "image") for node in first.walk())
    parts = [
        BOX.sub("", first.children[0].content, count=1) if loses_something else remark,
        textwrap.dedent("\n".join(lines[first.map[1] : entry.map[1]])).strip("\n"),
        f"Listed under “{section}”." if section else "",
    ]
    shown = f"{title[:SHORT_TITLE].rstrip()}…" if too_long else title
    return Item(identity, shown, "\n\n".join(filter(str.strip, parts)), section=section, done=done)


def _tell_apart(items: list[Item]) -> list[Item]:
    """The same words under two headings are two tasks, each named with its heading."""
    sections = defaultdict(set)
    for item in items:
        sections[item.title.casefold()].add(item.section)
    return [
        replace(
            item, identity=f"{item.section}: {item.identity}", title=f"{item.section}: {item.title}"[: limits.TITLE]
        )
        if len(sections[item.title.casefold()]) > 1 and item.section
        else item
        for item in items
    ]


def _first_paragraph(entry: SyntaxTreeNode) -> tuple[str, str]:
    """As it was typed, and as plain text."""
    if not entry.children or entry.children[0].type not in ("paragraph", "heading"):
        return "", ""
    return entry.children[0].children[0].content, _plain(entry.children[0])


def _has_box(node: SyntaxTreeNode) -> bool:
    return node.type == "list_item" and BOX.match(_first_paragraph(node)[0]) is not None


def _plain(block: SyntaxTreeNode) -> str:
    return " ".join(_text_of(block).split())


def _text_of(node: SyntaxTreeNode) -> str:
    inner = "".join(map(_text_of, node.children))
    match node.type:
        case "text":
            return node.content
        case "html_inline":  # Such as the <T> of a type.
            return "" if node.content.startswith("<!--") else node.content
        case "code_inline":
            return f"`{node.content}`"
        case "strong" if node.markup == "__":  # Far more often __init__ than bold.
            return f"__{inner}__"
        case "em" if node.markup == "*" and not inner[0].isalnum():  # Two globs, as in *.py and *.js.
            return f"*{inner}*"
    return "\n" if node.type.endswith("break") else inner
