"""The ways a request can be turned down. Each kind of door translates them once."""

import re


class Declined(Exception):
    """Nothing was changed, and the message says why in a sentence fit for the operator or an agent."""


class Refused(Declined):
    """A gate, or the state that something is in, does not allow this."""

    def __init__(self, detail: str, *, gate: str = "state") -> None:
        super().__init__(detail)
        self.gate = gate


class Forbidden(Declined):
    """The actor lacks the permission."""


class Invalid(Declined):
    """The input is wrong: `Invalid(repo="/tmp/x is not a git repository.")`."""

    def __init__(self, /, **fields: str) -> None:
        super().__init__(" ".join(f"{name}: {cause}" for name, cause in fields.items()))
        self.fields = fields


def describe_missing(error: Exception) -> str:
    """Django's "RecoveryCase matching query does not exist.", in the words that the operator knows."""
    model, found, _ = str(error).partition(" matching query")
    noun = re.sub(r"\B(?=[A-Z])", " ", model).lower()
    return f"There is no {noun} with that id." if found else str(error)
