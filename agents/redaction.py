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
        return re.sub(r"mcr_\d+_[0-9a-f]{8,}", MARK, self._pattern.sub(MARK, text))

    def within(self, value: Any) -> Any:
        """A copy of JSON data with its texts redacted."""
        if isinstance(value, dict):
            return {key: self.within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.within(item) for item in value]
        return self(value) if isinstance(value, str) else value

    def split(self, text: str) -> tuple[str, str]:
        """Part of a stream, as what can be shown now (redacted) and an end that may be the start of a secret."""
        keep = len(text)
        if unfinished_token := re.search(r"m(c(r(_\d*(_[0-9a-f]*)?)?)?)?\Z", text):
            keep = unfinished_token.start()
        for secret in self._secrets:
            start = text.find(secret[0], max(0, len(text) - len(secret) + 1))
            while 0 <= start < keep and not secret.startswith(text[start:]):
                start = text.find(secret[0], start + 1)
            if 0 <= start < keep:
                keep = start
        for whole in self._pattern.finditer(text):
            if whole.start() < keep < whole.end():
                keep = whole.start()
        return self(text[:keep]), text[keep:]
