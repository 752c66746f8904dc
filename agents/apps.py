from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules


class AgentsConfig(AppConfig):
    name = "agents"

    def ready(self) -> None:
        autodiscover_modules("operations", "memory.operations")

        from agents.runs.hosts import check_hosts
        from missioncontrol.health import OPTIONAL_CHECKS

        OPTIONAL_CHECKS.append(check_hosts)
