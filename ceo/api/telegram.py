"""The Telegram bot's token, pairing and muting."""

from django.db import transaction
from drf_spectacular.utils import extend_schema
from pydantic import AwareDatetime, Field
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from ceo.telegram import link
from missioncontrol.rest.resources import actor_of
from missioncontrol.validation import Input, parse
from notifications import outbox


class TelegramChanges(Input):
    """Only the fields that are given change."""

    token: str = Field("", description="From @BotFather. It is never returned. An empty one turns the bot off.")
    muted: bool = False
    muted_until: AwareDatetime | None = Field(None, description="Mutes until then.")


class TelegramSerializer(serializers.Serializer):
    token_from = serializers.CharField(help_text="`environment`, `settings`, or empty without a token.")
    bot = serializers.CharField(help_text="The bot's user name.")
    running = serializers.BooleanField()
    paired = serializers.BooleanField()
    paired_with = serializers.CharField()
    muted = serializers.BooleanField()
    muted_until = serializers.DateTimeField(allow_null=True)
    problem = serializers.CharField()


class PairingSerializer(serializers.Serializer):
    code = serializers.CharField()
    expires_at = serializers.DateTimeField()
    url = serializers.CharField(help_text="Opens the chat with the code filled in. Empty until the bot has connected.")


@extend_schema(methods=["GET"], responses=TelegramSerializer)
@extend_schema(methods=["PATCH"], request=TelegramChanges, responses=TelegramSerializer)
@api_view(["GET", "PATCH"])
def telegram(request: Request) -> Response:
    """The bot's state. Its other settings are the policies `notifications`, `briefings` and `voice`."""
    if request.method == "PATCH":
        _change(parse(TelegramChanges, request.data), request)
    return Response(vars(link.read_state()))


@transaction.atomic
def _change(changes: TelegramChanges, request: Request) -> None:
    if "token" in changes.model_fields_set:
        link.set_token(changes.token, by=actor_of(request))
    if changes.muted or changes.muted_until:
        outbox.mute(changes.muted_until)
    elif "muted" in changes.model_fields_set:
        outbox.unmute()


@extend_schema(methods=["POST"], request=None, responses={201: PairingSerializer})
@extend_schema(methods=["DELETE"], responses={204: None})
@api_view(["POST", "DELETE"])
def pairing(request: Request) -> Response:
    """POST makes a one-time code: the Telegram user who sends `/start CODE` becomes the operator. DELETE unpairs."""
    if request.method == "POST":
        return Response(vars(link.start_pairing(by=actor_of(request))), 201)
    link.unpair(by=actor_of(request))
    return Response(status=204)
