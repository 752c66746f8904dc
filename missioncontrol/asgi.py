"""The web process: HTTP and websockets."""

import os
import warnings
from typing import Any

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "missioncontrol.settings")
django.setup(set_prefix=False)

from channels.auth import AuthMiddlewareStack
from channels.routing import ProtocolTypeRouter, URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import re_path

import missioncontrol.urls  # noqa: F401  A fault in any view stops the start, not the first request.
from agents.gateway.door import serve_gateway
from agents.mcp.door import serve_mcp
from agents.pages.live import LiveUpdates
from chat.streaming.consumer import ConversationConsumer
from missioncontrol.entrance import Entrance, Message, Receive, Send
from missioncontrol.handler import OneThreadHandler

# WhiteNoise streams from files, which Django reads whole under ASGI. Static files are small.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")

serve_django: Any = OneThreadHandler()


async def serve_http(scope: Message, receive: Receive, send: Send) -> None:
    door = {"gateway": serve_gateway, "mcp": serve_mcp}.get(scope["path"].removeprefix("/").partition("/")[0])
    await (door or serve_django)(scope, receive, send)


# Each consumer decides who may connect; `scope["user"]` holds whoever the login cookie names.
websocket_routes = [
    re_path("^ws/live$", LiveUpdates.as_asgi()),
    re_path(r"^ws/conversations/(?P<pk>[0-9]{1,18})/?$", ConversationConsumer.as_asgi()),
    re_path("", WebsocketDenier.as_asgi()),
]

application = Entrance(
    ProtocolTypeRouter({"http": serve_http, "websocket": AuthMiddlewareStack(URLRouter(websocket_routes))})
)
