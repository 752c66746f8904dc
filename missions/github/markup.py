"""Text that GitHub shows and does not act on."""

import re

INVISIBLE = "\N{WORD JOINER}"
MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=\w)")
# After the first letter of a word that closes the issue which it stands before.
CLOSER = re.compile(
    r"(?<![a-z])(?=(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[\W_]*(?:#\d|gh-\d|https?:|[\w.-]+/[\w.-]+#\d))[cfr]",
    re.IGNORECASE,
)


def neutralise(text: str) -> str:
    """It reads the same, but mentions nobody and closes no issue, in a commit message as well as in Markdown."""
    return CLOSER.sub(rf"\g<0>{INVISIBLE}", MENTION.sub(f"@{INVISIBLE}", text))


def as_line(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&~|$]", r"\\\g<0>", " ".join(text.split()))


def as_block(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}text\n{text.strip()}\n{fence}"
