"""Keeping secrets out of everything that is stored or sent."""

import json
import os
import re
from collections.abc import Iterable
from typing import Any

from django.conf import settings

from missioncontrol.crypto import stored_secrets

MARK = "[redacted]"
SHORTEST = 8  # Shorter values, such as `1` or `test`, would match ordinary text.
SECRET_VARIABLES = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "TELEGRAM_BOT_TOKEN", "DATABASE_URL", "REDIS_URL")
GITHUB_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN")
# How we and ripgrep say that text was left out.
CUT = re.compile(r"(\n?\[… [\d,]+ characters cut(?: …)?\]\n?| \[\.\.\. [\w ]+\])")


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        spellings = {spelling for secret in secrets for spelling in (secret, json.dumps(secret)[1:-1])}
        self._secrets = sorted((text for text in spellings if len(text) >= SHORTEST), key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, self._secrets)) or r"(?!)")

    @classmethod
    def of_instance(cls) -> "Redactor":
        """Knows every stored secret, and the server's own."""
        variables = (os.environ.get(name, "").strip() for name in (*SECRET_VARIABLES, *GITHUB_VARIABLES))
        return cls([settings.SECRET_KEY, settings.HOME.operator_token(), *variables, *stored_secrets()])

    def __call__(self, text: str) -> str:
        # Run tokens are recognised by their form, as each run has its own.
        text = re.sub(r"mcr_\d+_[0-9a-f]{8,}", MARK, self._pattern.sub(MARK, text))
        return self._redact_at_cuts(text) if CUT.search(text) else text

    def _redact_at_cuts(self, text: str) -> str:
        """Long output is cut before it is redacted, which can leave most of a secret on either side of the cut."""
        parts, backwards = CUT.split(text), [secret[::-1] for secret in self._secrets]
        for cut in range(1, len(parts), 2):
            before, after = parts[cut - 1], parts[cut + 1]
            if length := _measure_unfinished(before, self._secrets, SHORTEST):
                parts[cut - 1] = before[:-length] + MARK
            if length := _measure_unfinished(after[::-1], backwards, SHORTEST):
                parts[cut + 1] = MARK + after[length:]
        return "".join(parts)

    def within(self, value: Any) -> Any:
        """A copy of JSON data with its texts redacted."""
        if isinstance(value, dict):
            return {key: self.within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.within(item) for item in value]
        return self(value) if isinstance(value, str) else value

    def split(self, text: str) -> tuple[str, str]:
        """Part of a stream, as what can be shown now (redacted) and an end that may be the start of a secret."""
        keep = len(text) - _measure_unfinished(text, self._secrets, 1)
        if unfinished_token := re.search(r"m(c(r(_\d*(_[0-9a-f]*)?)?)?)?\Z", text):
            keep = min(keep, unfinished_token.start())
        for whole in self._pattern.finditer(text):
            if whole.start() < keep < whole.end():
                keep = whole.start()
        return self(text[:keep]), text[keep:]


def _measure_unfinished(text: str, secrets: Iterable[str], least: int) -> int:
    """The length of the longest end of `text` that begins a secret, or 0 if that is below `least`."""
    longest = 0
    for secret in secrets:
        start = text.find(secret[:least], max(0, len(text) - len(secret) + 1))
        while start >= 0 and not secret.startswith(text[start:]):
            start = text.find(secret[:least], start + 1)
        if start >= 0:
            longest = max(longest, len(text) - start)
    return longest
