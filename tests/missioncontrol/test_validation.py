from typing import Literal

import pydantic
import pytest

from missioncontrol.errors import Invalid
from missioncontrol.validation import Dollars, Input, Title, parse


class Order(Input):
    title: Title
    count: int = 1
    cap: Dollars = 0
    size: Literal["small", "large"] = "small"
    tags: list[str] = pydantic.Field([], max_length=1)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"title": None}, "title: This is required."),
        ({"title": " "}, "title: This must have at least 1 character."),
        ({"title": "a\0"}, "title: Null characters are not allowed."),
        ({"titel": "Tea"}, "titel: There is no such field."),
        ({"count": "two"}, "count: Give a whole number."),
        ({"cap": "$5"}, "cap: Give a number, such as 2.50."),
        ({"cap": -1}, "cap: This must be greater than or equal to 0."),
        ({"size": "huge"}, "size: This must be 'small' or 'large'."),
        ({"tags": ["a", "b"]}, "tags: This must have at most 1 item, not 2."),
    ],
)
def test_a_mistake_is_named_in_plain_words(given, cause):
    with pytest.raises(Invalid) as raised:
        parse(Order, {"title": "Tea"} | given)

    assert str(raised.value) == cause
