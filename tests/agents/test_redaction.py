from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.llm import ToolCall
from agents.redaction import SHORTEST, Redactor
from agents.tools import Toolbox, WorktreeFiles, reading_tools
from missioncontrol.limits import cut

SECRETS = ["abababab", "abababab-longer", 'with "quotes"\nand lines']
TOKEN = "mcr_12_0123456789abcdef0123456789abcdef01234567"
KEY = "dummy-ABCDEFGHIJKLMNOPQRSTUVWXYZ"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*SECRETS, TOKEN, "ab", " ", "m", "x\n"])), st.lists(st.integers(0, 200)))
def test_a_stream_is_redacted_like_the_whole_text_wherever_it_is_split(parts, cuts):
    redact, text = Redactor(SECRETS), "".join(parts)
    shown = held = ""
    for start, end in pairwise([0, *sorted(cuts), len(text) + 200]):
        ready, held = redact.split(held + text[start:end])
        shown += ready

    assert shown + redact(held) == redact(text)
    assert not any(secret in redact(text) for secret in [*SECRETS, TOKEN])


def test_ordinary_text_is_not_held_back():
    assert Redactor(SECRETS).split("It is so") == ("It is so", "")


def shows_part_of_the_key(text):
    return any(KEY[start : start + SHORTEST] in text for start in range(len(KEY) - SHORTEST + 1))


def test_a_secret_that_a_cut_goes_through_is_redacted_on_both_sides():
    for place in range(200):
        shown = Redactor([KEY])(cut("." * place + KEY + "," * (200 - place), 150))

        assert not shows_part_of_the_key(shown)
        assert shown.startswith("." * min(place, 50)) and shown.endswith("," * min(200 - place, 100))


@pytest.mark.parametrize(
    ("tool", "arguments", "width"), [("read_file", '{"path": "long"}', 2000), ("grep", '{"pattern": "x"}', 500)]
)
def test_a_secret_at_the_cut_of_a_long_line_is_redacted(tmp_path, tool, arguments, width):
    (tmp_path / "long").write_text("x" * (width - 20) + KEY + "\n")

    output = Toolbox(reading_tools(WorktreeFiles(tmp_path))).execute(ToolCall("", tool, arguments)).text

    assert shows_part_of_the_key(output)
    assert not shows_part_of_the_key(Redactor([KEY])(output))
