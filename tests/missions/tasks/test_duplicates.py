import re
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from missions.tasks.duplicates import title_key

LINES = Path(__file__).with_name("title_pairs.txt").read_text(encoding="utf-8").splitlines()[1:]


def matches(mark):
    """Whether each pair with this mark has one key."""
    pairs = {line: re.split(r" ([=~!]) ", line, maxsplit=1) for line in LINES}
    return {
        line: title_key(one) == title_key(other) for line, (one, its_mark, other) in pairs.items() if its_mark == mark
    }


def test_distinct_work_is_never_taken_for_a_duplicate():
    assert set(matches("!").values()) == {False}, [line for line, same in matches("!").items() if same]


def test_rewordings_are_recognised():
    assert all(matches("=").values()), [line for line, same in matches("=").items() if not same]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(max_size=60) | st.lists(st.sampled_from(["fix", "add", "in", "to", "the", "bug", "1"])).map(" ".join))
def test_titles_that_differ_in_a_number_differ(title):
    assert title_key(f"{title} 101") != title_key(f"{title} 102")


def test_the_list_of_known_misses_is_current():
    assert set(matches("~").values()) == {False}
