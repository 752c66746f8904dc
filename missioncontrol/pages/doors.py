"""The two kinds of view. Both need the operator's login, and handle refusals and missing rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.shortcuts import redirect, render
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_POST, require_safe

from missioncontrol.errors import Declined, Forbidden, Invalid, describe_missing
from missioncontrol.rest.resources import Note
from missioncontrol.validation import InputT, parse

View = Callable[..., HttpResponse]


@dataclass(frozen=True)
class Go:
    """An action's result that is shown on another page."""

    url: str
    message: str = ""


def page(view: View) -> View:
    """A view that only reads. The browser asks for it again whenever something may have changed."""

    @require_safe
    @cache_control(no_store=True)
    @wraps(view)
    def door(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if not request.user.is_authenticated:
            return _turn_away(request)
        get_token(request)  # Sets the cookie from which the script takes each action's CSRF header.
        try:
            return view(request, **arguments)
        except (Declined, ObjectDoesNotExist) as error:
            status, detail = _explain(error)
            template = "components/refusal.html" if "HX-Request" in request.headers else "refused.html"
            return render(request, template, {"detail": detail, "missing": status == 404}, status=status)

    door.is_page = True  # type: ignore[attr-defined]
    return door


def action(view: Callable[..., str | Go | HttpResponse]) -> View:
    """A view for `hx-post`. It returns a sentence to show, a `Go`, or HTML for the sender's `hx-target`."""

    @require_POST
    @wraps(view)
    def door(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if not request.user.is_authenticated:
            return _turn_away(request)
        try:
            result = view(request, **arguments)
        except (Declined, ObjectDoesNotExist) as error:
            status, detail = _explain(error)
            return JsonResponse({"detail": detail, "fields": getattr(error, "fields", {})}, status=status)
        if isinstance(result, HttpResponse):
            return result
        answer = {"detail": result.message, "go": result.url} if isinstance(result, Go) else {"detail": result}
        return JsonResponse(answer, headers={"HX-Reswap": "none"})

    door.is_page = True  # type: ignore[attr-defined]
    return door


def valid(form: BaseForm) -> dict[str, Any]:
    """A bound form's cleaned data. Its mistakes are raised, and an action shows each beside its field."""
    if not form.is_valid():
        raise Invalid(**{name: " ".join(map(str, causes)) for name, causes in form.errors.items()})
    return form.cleaned_data


def posted(request: HttpRequest, shape: type[InputT]) -> InputT:
    """Those posted values that `shape` has fields for. An empty one counts as not given."""
    return parse(shape, {name: value for name, value in request.POST.items() if value and name in shape.model_fields})


def note_of(request: HttpRequest) -> str:
    return posted(request, Note).note.strip()


def _turn_away(request: HttpRequest) -> HttpResponse:
    if "HX-Request" in request.headers:
        detail = "You are signed out. Run `missioncontrol login`, open its link in another tab, and try again."
        return JsonResponse({"detail": detail, "fields": {}}, status=401)
    return redirect(settings.LOGIN_URL)


def _explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, ObjectDoesNotExist):
        return 404, describe_missing(error)
    return 400 if isinstance(error, Invalid) else 403 if isinstance(error, Forbidden) else 409, str(error)
