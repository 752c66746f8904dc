"""How requests are admitted and parsed, and how pages and errors are written. The settings name these."""

import json
import logging
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import IO, Any

from django.core.exceptions import ObjectDoesNotExist, PermissionDenied, RequestDataTooBig
from django.db import OperationalError
from django.http import Http404
from rest_framework import exceptions, parsers, permissions, renderers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.encoders import JSONEncoder

from missioncontrol.actor import Actor
from missioncontrol.errors import Declined, Forbidden, Invalid, Refused, describe_missing

logger = logging.getLogger(__name__)

ESCAPED_NUL = re.compile(r"(?<!\\)(\\\\)*\\u0000")


class OperatorOnly(permissions.BasePermission):
    """The default. A view lists in `for_agents` the actions whose own functions decide what an agent may do."""

    message = "Only the operator may do this."

    def has_permission(self, request: Request, view: Any) -> bool:
        if not isinstance(request.auth, Actor):
            return False
        return not request.auth.is_agent or getattr(view, "action", "") in getattr(view, "for_agents", ())


class BodyParser(parsers.BaseParser):
    """A JSON object, whatever the content type says, since `curl -d` calls everything a form."""

    media_type = "*/*"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> dict[str, Any]:
        try:
            data = json.loads(stream.read(), parse_constant=_refuse_constant)
            json.dumps(data, ensure_ascii=False, allow_nan=False).encode()  # Lone surrogates cannot be stored.
        except (ValueError, RecursionError) as error:
            raise exceptions.ParseError(f"The body is not valid JSON: {error}") from None
        if not isinstance(data, dict):
            raise exceptions.ParseError("The body must be a JSON object.")
        if unstorable := [name for name, value in data.items() if ESCAPED_NUL.search(json.dumps(value))]:
            raise Invalid(**dict.fromkeys(unstorable, "Null characters are not allowed."))
        return data


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number.")


class _Encoder(JSONEncoder):
    def default(self, value: Any) -> Any:
        return format(value.normalize(), "f") if isinstance(value, Decimal) else super().default(value)


class Renderer(renderers.JSONRenderer):
    encoder_class = _Encoder


def explain_error(error: Exception, context: Any) -> Response | None:
    """Every error as `detail` and `code`."""
    if isinstance(error, exceptions.ValidationError):
        causes = error.detail if isinstance(error.detail, dict) else {"body": error.detail}
        error = Invalid(**{str(name): _sentences(cause) for name, cause in causes.items()})
    match error:
        case Invalid():
            return Response({"detail": str(error), "code": "invalid", "fields": error.fields}, 400)
        case Forbidden() | PermissionDenied() | exceptions.PermissionDenied():
            return Response({"detail": str(error), "code": "forbidden"}, 403)
        case Refused(gate="not_found" | "operation"):
            return Response({"detail": str(error), "code": "not_found"}, 404)
        case Declined():
            gate = error.gate if isinstance(error, Refused) else "state"
            return Response({"detail": str(error), "code": "refused", "gate": gate}, 409)
        case ObjectDoesNotExist() | Http404():
            detail = describe_missing(error) or "Not found."
            return Response({"detail": detail, "code": "not_found"}, 404)
        case RequestDataTooBig():
            return Response({"detail": "The request is too large.", "code": "too_large"}, 413)
        case OperationalError():
            logger.warning("The database failed a request: %s", error)
            return Response({"detail": "The database does not answer. Try again.", "code": "unavailable"}, 503)
        case exceptions.APIException():
            headers = {"WWW-Authenticate": "Bearer"} if error.status_code == 401 else None
            body = {"detail": str(error.detail), "code": error.default_code}
            return Response(
                body | ({"fields": {}} if error.status_code == 400 else {}), error.status_code, headers=headers
            )
    return None


def _sentences(causes: Any) -> str:
    if isinstance(causes, Mapping):
        causes = list(causes.values())
    return " ".join(map(_sentences, causes)) if isinstance(causes, list) else str(causes)
