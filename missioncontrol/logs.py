"""Every process logs to its standard error, and the launcher keeps that in one rotated file for each."""

import logging
import os
import re
from logging.handlers import RotatingFileHandler
from pathlib import Path

FILE_BYTES = 5 * 1024 * 1024
OLD_FILES = 3

SECRET_VARIABLE = re.compile(r"(_KEY|_TOKEN|_SECRET|_PASSWORD)$")
SECRET_IN_URL = re.compile(r"(?<=/bot)\d+(?::|%3A)[\w-]+|(?<=sesame=)[\w-]+")


class SecretHidingFormatter(logging.Formatter):
    """Libraries quote keys in their errors, so the whole record is searched, traceback included."""

    def format(self, record: logging.LogRecord) -> str:
        text = SECRET_IN_URL.sub("[hidden]", super().format(record))
        for name, value in os.environ.items():
            if len(value) >= 8 and SECRET_VARIABLE.search(name):
                text = text.replace(value, "[hidden]")
        return text


def logging_config() -> dict[str, object]:
    # httpx names every URL at INFO, and a Telegram URL holds the bot's token. The rest are merely talkative.
    quiet = ["celery", "daphne", "httpcore", "httpcore2", "httpx", "httpx2", "kombu", "mcp", "psycopg", "telegram"]
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"()": SecretHidingFormatter, "fmt": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
        "root": {"handlers": ["stderr"], "level": os.environ.get("MISSIONCONTROL_LOG_LEVEL", "INFO").upper()},
        "loggers": {
            "django": {"handlers": [], "level": "WARNING"},
            "django.request": {"level": "ERROR"},
            **{name: {"level": "WARNING"} for name in quiet},
        },
    }


class LogFile:
    """A rotated file of lines. A full disk loses lines, and never stops the process that wrote them."""

    def __init__(self, path: Path) -> None:
        self._handler = RotatingFileHandler(path, maxBytes=FILE_BYTES, backupCount=OLD_FILES, encoding="utf-8")

    def write(self, line: str) -> None:
        self._handler.handle(logging.makeLogRecord({"msg": line}))

    def close(self) -> None:
        self._handler.close()
