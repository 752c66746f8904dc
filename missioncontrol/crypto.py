"""Model fields whose values are encrypted at rest with the instance's secret key."""

import base64
import json
from functools import cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.db import models
from django.utils.crypto import salted_hmac

from missioncontrol.errors import Refused


@cache
def _cipher(secret_key: str) -> Fernet:
    key = salted_hmac("stored secrets", "", secret=secret_key, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


def encrypt(text: str) -> str:
    return _cipher(settings.SECRET_KEY).encrypt(text.encode()).decode()


def decrypt(stored: str) -> str:
    try:
        return _cipher(settings.SECRET_KEY).decrypt(stored).decode()
    except InvalidToken:
        raise Refused(
            "Stored secrets were encrypted with another key. Start with the MISSIONCONTROL_SECRET_KEY used before.",
            gate="secret_key",
        ) from None


class EncryptedTextField(models.TextField):
    def get_prep_value(self, value: Any) -> str:
        return encrypt(value)

    def from_db_value(self, value: str | None, *_: Any) -> str | None:
        return None if value is None else decrypt(value)


class EncryptedJSONField(models.JSONField):
    def get_prep_value(self, value: Any) -> str:
        return encrypt(json.dumps(value))

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else json.loads(decrypt(json.loads(value)))
