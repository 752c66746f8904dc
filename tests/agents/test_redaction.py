from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from agents.redaction import Redactor

SECRETS = ["abababab", "abababab-longer", 'with "quotes"\nand lines']
TOKEN = "mcr_12_0123456789abcdef0123456789abcdef01234567"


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
