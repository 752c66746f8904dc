"""Model fields whose values are encrypted at rest with the instance's secret key."""

import base64
import json
from functools import cache, lru_cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.apps import apps
from django.conf import settings
from django.db import models
from django.utils.crypto import salted_hmac

from missioncontrol.database import run_sql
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


def stored_secrets() -> list[str]:
    """The value of every encrypted field of every row. An encrypted JSON field maps names to secrets."""
    return [secret for is_json, stored in run_sql(_all_encrypted_columns()) for secret in _secrets_in(is_json, stored)]


@cache
def _all_encrypted_columns() -> str:
    selects = [
        f"SELECT true, {field.column} #>> '{{}}' FROM {model._meta.db_table}"
        if isinstance(field, EncryptedJSONField)
        else f"SELECT false, {field.column} FROM {model._meta.db_table}"
        for model in apps.get_models()
        for field in model._meta.local_fields
        if isinstance(field, EncryptedTextField | EncryptedJSONField)
    ]
    return " UNION ALL ".join(selects)


@lru_cache(maxsize=4096)
def _secrets_in(is_json: bool, stored: str) -> list[str]:
    return list(json.loads(decrypt(stored)).values()) if is_json else [decrypt(stored)]
