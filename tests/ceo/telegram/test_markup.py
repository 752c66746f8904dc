import json

from hypothesis import given, settings
from hypothesis import strategies as st

from ceo.telegram.markup import PIECE, Formatted
from tests.fakes.telegram_server import FakeTelegram, units

PARTS = [
    "😀" * 900,
    "x" * 1500,
    " ",
    "\n",
    "\n\n",
    "**",
    "*",
    "`",
    "\n```py\n",
    "- ",
    "1. ",
    "# ",
    "<T>",
    "> ",
    "[a](b)",
]


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PARTS), max_size=25).map("".join))
def test_any_markdown_is_cut_into_pieces_that_telegram_takes_and_that_lose_nothing(markdown):
    whole = Formatted.from_markdown(markdown)
    pieces = list(whole.split())

    for piece in pieces:
        FakeTelegram().check_content(piece.text, json.dumps(piece.entities))
        assert units(piece.text) <= PIECE
    assert "".join("".join(piece.text for piece in pieces).split()) == "".join(whole.text.split())


def test_a_links_address_is_written_out_and_lists_keep_their_shape():
    text = Formatted.from_markdown("See [docs](https://example.test/a)\n\n- a\n  - b\n\nThen\n\n3. c\n4. d").text

    assert text == "See docs (https://example.test/a)\n\n• a\n  • b\n\nThen\n\n3. c\n4. d"
