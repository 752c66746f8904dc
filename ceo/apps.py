from django.apps import AppConfig


class CeoConfig(AppConfig):
    name = "ceo"

    def ready(self) -> None:
        from agents.redaction import SECRET_SOURCES
        from ceo.telegram.link import check_bot, stored_tokens
        from missioncontrol.health import OPTIONAL_CHECKS

        SECRET_SOURCES.append(stored_tokens)
        OPTIONAL_CHECKS.append(check_bot)
