import asyncio

import pytest

from missioncontrol.entrance import Entrance


def is_let_in(kind, **headers):
    entered = []

    async def application(scope, receive, send):
        entered.append(scope)

    async def receive():
        return {"type": "websocket.connect"}

    async def send(message):
        assert message["type"].startswith(kind)

    scope = {"type": kind, "headers": [(name.encode(), value.encode()) for name, value in headers.items()]}
    asyncio.run(Entrance(application)(scope, receive, send))
    return bool(entered)


@pytest.mark.parametrize("kind", ["http", "websocket"])
@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"host": "127.0.0.1:4011"}, True),
        ({"host": "localhost:4011", "origin": "http://localhost:4011"}, True),
        ({"host": "mc.example", "origin": "https://mc.example"}, True),
        ({"host": "127.0.0.1:4011", "origin": "https://mc.example"}, True),
        ({}, False),
        ({"host": "other.example"}, False),
        ({"host": "other.example", "origin": "http://other.example"}, False),
        ({"host": "localhost:4011", "origin": "http://localhost:3000"}, False),
        ({"host": "localhost:4011", "origin": "null"}, False),
        ({"host": "mc.example", "origin": "http://mc.example"}, False),
    ],
)
def test_only_our_hosts_and_origins_are_let_in(settings, kind, headers, expected):
    settings.ALLOWED_HOSTS = [*settings.LOOPBACK_HOSTS, "mc.example"]
    settings.CSRF_TRUSTED_ORIGINS = ["https://mc.example"]

    assert is_let_in(kind, **headers) == expected
