"""The launcher's own requests to the instance. They use `http.client`, which is small and ignores proxy settings."""

import contextlib
import json
import time
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException

from missioncontrol.home import Home
from missioncontrol.launcher.supervisor import LaunchFailed, Supervisor

PATIENCE_SECONDS = 90


def wait_until_healthy(supervisor: Supervisor, port: int) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS

    def is_healthy() -> bool:
        status, _ = _request(port, "GET", "/health", {}, timeout=3)
        if status == HTTPStatus.OK:
            return True
        if status not in (None, HTTPStatus.SERVICE_UNAVAILABLE) or time.monotonic() > deadline:
            raise LaunchFailed(f"The self-probe failed: {_explain(status)} (see the logs in {supervisor.home.logs})")
        return False

    supervisor.wait_until(is_healthy, pause=0.05)


def fetch_login_link(home: Home, port: int) -> str | None:
    headers = {"Authorization": f"Bearer {home.operator_token()}"}
    status, body = _request(port, "POST", "/api/login-links", headers, timeout=30)
    return json.loads(body)["url"] if status in (HTTPStatus.OK, HTTPStatus.CREATED) else None


def _request(port: int, method: str, path: str, headers: dict[str, str], *, timeout: float) -> tuple[int | None, bytes]:
    try:
        with contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=timeout)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read()
    except (OSError, HTTPException):
        return None, b""


def _explain(status: int | None) -> str:
    if status != HTTPStatus.SERVICE_UNAVAILABLE:
        return f"/health answered {status}" if status else "/health did not answer"
    from redis import RedisError

    from missioncontrol.heartbeats import BEATING_PARTS, find_heartbeat

    try:
        silent = [part for part in BEATING_PARTS if not find_heartbeat(part)]
    except RedisError as error:
        return f"Redis does not answer: {error}"
    return f"no sign of life from the {' or the '.join(silent or ['database'])}"
