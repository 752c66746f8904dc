import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from chat.blocks import BlockParser

TASK = '[ACTION:TASK title="A"]'


def parse(*pieces):
    parser = BlockParser()
    shown = "".join([*map(parser.feed, pieces), parser.end_passage()])
    return shown, parser.blocks


CASES = [
    (f"Sure. {TASK}", "Sure.", [{"title": "A"}]),
    (f"One\n\n{TASK}\n{TASK}\n\nTwo {TASK} three", "One\n\nTwo three", [{"title": "A"}] * 3),
    ('[ACTION:TASK title="Fix a[0] and ]" priority=HIGH]', "", [{"title": "Fix a[0] and ]", "priority": "HIGH"}]),
    ('[ACTION:TASK title="Say \\"hi\\"\\n" x="C:\\dir"]', "", [{"title": 'Say "hi"\n', "x": "C:\\dir"}]),
    ('[ACTION:TASK title="Use d["k"] or "b", a 5" nail"]!', "!", [{"title": 'Use d["k"] or "b", a 5" nail'}]),
    ('[ACTION:TASK title="<a href="x" id="y">" b="c"]', "", [{"title": '<a href="x" id="y">', "b": "c"}]),
    ("[ACTION:TASK\n  title = \"a\n\n```\nb\",\n  x='it's'\n]ok", "ok", [{"title": "a\n\n```\nb", "x": "it's"}]),
    ('[action:task Title="A"]', "", [{"title": "A"}]),
    (f"A stray ` tick {TASK}\n\nand ` more", "A stray ` tick\n\nand ` more", [{"title": "A"}]),
    (f"```\ncode\n```\n{TASK}", "```\ncode\n```", [{"title": "A"}]),
    (f"```x``` {TASK}", "```x```", [{"title": "A"}]),
    (f"1. Step\n\n    {TASK}", "1. Step", [{"title": "A"}]),
    (f"Two:\n    {TASK}\n    {TASK}", "Two:", [{"title": "A"}] * 2),
    (f"    ```\n{TASK}", "    ```", [{"title": "A"}]),
    (f"> ```\n> a\n\n{TASK}", "> ```\n> a", [{"title": "A"}]),
    (f"A\n\n\n{TASK}\n\n    {TASK}", f"A\n\n\n    {TASK}", [{"title": "A"}]),
]
ONLY_TEXT = [
    f"Write `{TASK}` for that.",
    f"Or ``a ` {TASK}``",
    f"```text\n{TASK}\n```",
    f"1. Like so:\n   ~~~\n   {TASK}\n   ~~~",
    f"````\n```\n{TASK}\n```\n````",
    f"```\n{TASK}",
    f"Like so:\n\n    {TASK}\n\nSee?",
    f"    {TASK}",
    f"# So\r\n\ta\r\n\r\n\tb {TASK}",
    f"- So:\n\n      {TASK}",
    f">     {TASK}",
    f"```\n    ```\n\n{TASK}\n\n```",
    f"```\n> ```\n\n{TASK}\n\n```",
    f"A \\` and `{TASK}`",
    "[Action: retry](link), [ACT] and a[0] end in [ACTI",
]
MALFORMED = [
    ('Hi [ACTION:TASK title="cut a[0] off', "Hi"),
    ('[ACTION:TASK title="no closing quote] Bye', "Bye"),
    ("[ACTION:TASK fix the thing] Bye", "Bye"),
    ('[ACTION:MISSION steps=["a", "b"]] Bye', "Bye"),
    ('[ACTION:TASK title="A" title="B"]', ""),
]


@pytest.mark.parametrize(("text", "shown", "attributes"), CASES)
def test_blocks_are_taken_out_of_the_text(text, shown, attributes):
    visible, blocks = parse(text)
    assert (visible, [block.attributes for block in blocks]) == (shown, attributes)


@pytest.mark.parametrize("text", ONLY_TEXT)
def test_code_and_lookalikes_are_only_text(text):
    assert parse(text) == (text, [])


@pytest.mark.parametrize(("text", "shown"), MALFORMED)
def test_a_malformed_block_is_hidden_and_reported(text, shown):
    visible, [block] = parse(text)
    assert visible == shown
    assert block.problem


@pytest.mark.parametrize("text", [case[0] for case in CASES + MALFORMED] + ONLY_TEXT)
def test_every_pair_of_cuts_gives_the_same_result(text):
    whole = parse(text)
    for first, second in itertools.combinations(range(len(text) + 1), 2):
        assert parse(text[:first], text[first:second], text[second:]) == whole


def test_every_way_to_split_a_short_stream_gives_the_same_result():
    text = '[ACTION:T a=""]'
    whole = parse(text)
    for cuts in itertools.product(["", "\0"], repeat=len(text) - 1):
        assert parse(*"".join(map("".join, zip(text, [*cuts, ""], strict=True))).split("\0")) == whole


def test_plain_text_is_not_held_back():
    assert BlockParser().feed("Hello there [ACT") == "Hello there"
    assert BlockParser().feed("Run `make") == "Run `make"


FRAGMENTS = [
    TASK,
    "[ACTION:",
    "[action:task ",
    "TASK",
    " a=",
    '="',
    "='",
    '"]',
    "```",
    "~~~",
    "\n\n",
    "    ",
    "- ",
    "> ",
    *"[]\"'`\\\n x,=",
]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join), st.lists(st.integers(0, 120), max_size=8))
def test_any_text_gives_the_same_result_however_it_is_split(text, cuts):
    edges = [0, *sorted(cuts), None]
    assert parse(*(text[start:end] for start, end in itertools.pairwise(edges))) == parse(*text) == parse(text)


MARKDOWN = st.lists(
    st.sampled_from(["\n", "\n\n", "\r\n", " ", "    ", "\t", "- ", "1. ", "> ", "# ", "a", "~~~", "```", "`", "\\"]),
    max_size=10,
).map("".join)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(MARKDOWN, MARKDOWN)
def test_a_block_that_markdown_shows_as_code_is_never_carried_out(before, after):
    page = MarkdownIt().render(text := before + TASK + after)
    in_prose = "ACTION" in re.sub(r"<code.*?</code>", "", page, flags=re.DOTALL)

    _, blocks = parse(*text)

    assert len(blocks) <= in_prose
    assert len(blocks) == in_prose or "`" in after  # A backtick that may close a span is taken to.


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*FRAGMENTS, "é", "😀"]), max_size=12).map("".join))
def test_any_escaped_value_survives_and_nothing_of_it_shows(value):
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    shown, [block] = parse(*f'Before [ACTION:TASK title="{escaped}" b="c"] after')
    assert (shown, block.attributes) == ("Before after", {"title": value, "b": "c"})
