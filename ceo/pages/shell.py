"""What surrounds every page: the operator's time zone, and the counts in the navigation. The settings name these."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.functional import SimpleLazyObject

from agents.policies import Locale
from ceo.overview import read_overview


class OperatorTimeZone:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        try:
            return self.get_response(request)
        finally:
            timezone.deactivate()

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: Any) -> None:
        if getattr(view, "is_page", False):
            timezone.activate(Locale.current().zone)


def shell_context(request: HttpRequest) -> dict[str, Any]:
    return {"overview": SimpleLazyObject(read_overview), "demo": settings.DEMO}
