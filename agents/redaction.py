"""Keeping secrets out of everything that is stored or sent."""

import json
import os
import re
from collections.abc import Callable, Iterable
from typing import Any

from django.conf import settings

from agents.models import Agent, Project, Provider

MARK = "[redacted]"
SHORTEST = 8  # Shorter values, such as `1` or `test`, would match ordinary text.
SECRET_VARIABLES = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "TELEGRAM_BOT_TOKEN", "DATABASE_URL", "REDIS_URL")
# Upper apps add the secrets that they store.
SECRET_SOURCES: list[Callable[[], Iterable[str]]] = []


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        spellings = {spelling for secret in secrets for spelling in (secret, json.dumps(secret)[1:-1])}
        self._secrets = sorted((text for text in spellings if len(text) >= SHORTEST), key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, self._secrets)) or r"(?!)")

    @classmethod
    def of_instance(cls) -> "Redactor":
        """Knows every provider key, agent credential and project secret, and the server's own."""
        return cls(
            [
                settings.SECRET_KEY,
                settings.HOME.operator_token(),
                *(os.environ.get(name, "") for name in SECRET_VARIABLES),
                *Provider.objects.values_list("api_key", flat=True),
                *Agent.objects.values_list("credential", flat=True),
                *(value for held in Project.objects.values_list("secrets", flat=True) for value in held.values()),
                *(secret for source in SECRET_SOURCES for secret in source()),
            ]
        )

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
