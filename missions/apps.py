from django.apps import AppConfig


class MissionsConfig(AppConfig):
    name = "missions"

    def ready(self) -> None:
        import missions.housekeeping  # noqa: F401  Only jobs use its policy, and the doors must know it too.
