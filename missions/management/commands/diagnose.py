import json
from typing import Any

from django.core.management.base import BaseCommand

from missions.diagnosis import diagnose_machine


class Command(BaseCommand):
    help = "Try git, the sandbox and the environment's providers, and print the results as JSON. Needs no database."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> str:
        return json.dumps([vars(part) for part in diagnose_machine()])
