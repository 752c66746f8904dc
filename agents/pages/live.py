"""The websocket that tells open pages when to look again."""

from typing import Any

from channels.generic.websocket import AsyncJsonWebsocketConsumer
from pydantic import Field, ValidationError

from agents.runs.transcript import group_of
from missioncontrol.validation import Input
from notifications.live import EVENTS


class Following(Input):
    runs: list[int] = Field(max_length=200)


class LiveUpdates(AsyncJsonWebsocketConsumer):
    """Its hints carry no text, so a socket that outlives its login learns next to nothing."""

    async def connect(self) -> None:
        if not self.scope["user"].is_authenticated:
            await self.close()
            return
        await self._listen_to({EVENTS})
        await self.accept()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None, **_: Any) -> None:
        try:
            following = Following.model_validate_json(text_data or "")
        except ValidationError:
            await self.close(4400, 'Send {"runs": [ids]}.')
        else:
            await self._listen_to({EVENTS, *map(group_of, following.runs)})

    async def event(self, message: dict[str, Any]) -> None:
        await self.send_json({"type": "event", "kind": message["kind"]})

    async def entry(self, message: dict[str, Any]) -> None:
        await self.send_json({"type": "entry", "run": message["run"]})

    async def _listen_to(self, groups: set[str]) -> None:
        # Channels leaves whatever is in `self.groups` when the socket closes.
        before, self.groups = set(self.groups), list(groups)  # type: ignore[has-type]
        for group in groups - before:
            await self.channel_layer.group_add(group, self.channel_name)
        for group in before - groups:
            await self.channel_layer.group_discard(group, self.channel_name)
