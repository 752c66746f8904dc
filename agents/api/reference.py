"""The API's description of itself, for any token and for the signed-in operator."""

from django.http import HttpResponse
from django.shortcuts import render
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from agents.api.authentication import BearerAuthentication
from missioncontrol.actor import OPERATOR, Actor
from missioncontrol.rest.reference import Reference
from missioncontrol.rest.schema import build_schema


class _TokenOrSession(BearerAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Actor]:
        return (None, OPERATOR) if request._request.user.is_authenticated else super().authenticate(request)


class _Described(APIView):
    authentication_classes = [_TokenOrSession]
    permission_classes = []
    schema = None


class Schema(_Described):
    def get(self, request: Request) -> Response:
        return Response(build_schema())


class Docs(_Described):
    def get(self, request: Request) -> HttpResponse:
        reference = Reference(build_schema())
        return render(None, "api/docs.html", {"groups": reference.groups(), "objects": reference.objects()})
