"""Plain-text wording: prompts, commit messages and amounts."""

from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # The CLI words amounts too, and must start without Django.
    from django.template import Engine


class _Missing(str):
    """Django fills this in with the name of a variable that a template lacks; a prompt with a hole must fail."""

    def __mod__(self, variable: Any) -> str:
        raise KeyError(f"The template variable {variable} is missing.")


@cache
def _engine() -> "Engine":
    from django.conf import settings
    from django.template import Engine

    return Engine(dirs=[*settings.TEMPLATE_DIRS], autoescape=False, string_if_invalid=_Missing("%s"))


def word(template: str, **values: Any) -> str:
    """Render a text template, with nothing escaped."""
    from django.template import Context

    return _engine().get_template(template).render(Context(values, autoescape=False)).strip()


def dollars(amount: Decimal | int) -> str:
    """`$1.50`, with four places where two would hide most of a small amount."""
    return f"${amount:,.4f}" if amount < Decimal("0.1") and amount != round(amount, 2) else f"${amount:,.2f}"
