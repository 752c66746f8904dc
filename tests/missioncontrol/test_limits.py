from missioncontrol.limits import cut


def test_a_text_within_its_limit_is_unchanged():
    assert cut("x" * 30, 30) == "x" * 30


def test_a_long_text_keeps_both_ends_and_says_how_much_is_missing():
    assert cut("a" * 10 + "b" * 1000 + "c" * 20, 30) == "a" * 10 + "\n[… 1,000 characters cut …]\n" + "c" * 20
