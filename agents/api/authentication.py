from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication, exceptions
from rest_framework.request import Request

from agents.access.tokens import actor_for
from missioncontrol.actor import Actor


class BearerAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Actor]:
        scheme, _, token = request.headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer":
            raise exceptions.NotAuthenticated("Send `Authorization: Bearer TOKEN`. `missioncontrol token` prints one.")
        if (actor := actor_for(token.strip())) is None:
            raise exceptions.AuthenticationFailed("The token is unknown or revoked, or its run has ended.")
        return None, actor

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    name = "bearer"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
