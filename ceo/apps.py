from django.apps import AppConfig


class CeoConfig(AppConfig):
    name = "ceo"

    def ready(self) -> None:
        from ceo.telegram.link import check_bot
        from missioncontrol.health import OPTIONAL_CHECKS

        OPTIONAL_CHECKS.append(check_bot)
