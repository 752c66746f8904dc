"""`missioncontrol mcp`: the instance's MCP endpoint, for clients that speak only over standard input and output."""

import json
import sys
import threading
from typing import TYPE_CHECKING, Any

from missioncontrol.cli.client import PATIENCE_SECONDS, connect

if TYPE_CHECKING:
    import httpx2

PARSE_ERROR, SERVER_ERROR = -32700, -32000
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"


def serve() -> None:
    """Serve Mission Control's tools over stdio, as the operator or as the agent of MISSIONCONTROL_TOKEN."""
    import httpx2

    instance = connect()
    headers = {"Authorization": f"Bearer {instance.token}", "Accept": "application/json, text/event-stream"}
    with httpx2.Client(base_url=instance.url, headers=headers, timeout=PATIENCE_SECONDS, trust_env=False) as http:
        bridge = _Bridge(http)
        passing: list[threading.Thread] = []
        for line in filter(bytes.strip, sys.stdin.buffer):
            # A thread each, as one call may wait for a message while others go on.
            passing = [*filter(threading.Thread.is_alive, passing), threading.Thread(target=bridge.relay, args=[line])]
            passing[-1].start()
        for thread in passing:
            thread.join()


class _Bridge:
    def __init__(self, http: "httpx2.Client") -> None:
        self._http = http
        self._version = ""
        self._writing = threading.Lock()

    def relay(self, line: bytes) -> None:
        try:
            message = json.loads(line)
            headers = self._headers(message)
        except (ValueError, AttributeError):
            self._write(_error(PARSE_ERROR, "Each line must be one JSON-RPC object."))
            return
        answer = self._post(message, headers)
        if "id" in message and "method" in message:
            if message["method"] == "initialize":
                self._version = answer.get("result", {}).get("protocolVersion", "")
            self._write(answer | {"id": message["id"]})

    def _headers(self, message: dict[str, Any]) -> dict[str, str]:
        """Over HTTP, the protocol repeats parts of a message in headers."""
        params = message.get("params") or {}
        repeated = {
            "MCP-Protocol-Version": (params.get("_meta") or {}).get(VERSION_KEY, self._version),
            "Mcp-Method": message.get("method"),
            "Mcp-Name": params.get("name"),
        }
        return {name: value for name, value in repeated.items() if value and value.isascii() and value.isprintable()}

    def _post(self, message: dict[str, Any], headers: dict[str, str]) -> dict[str, Any]:
        import httpx2

        try:
            answer = self._http.post("/mcp", json=message, headers=headers).json()
        except (httpx2.HTTPError, ValueError) as error:
            return _error(SERVER_ERROR, f"Mission Control does not answer at {self._http.base_url}: {error}")
        return answer if "jsonrpc" in answer else _error(SERVER_ERROR, answer.get("detail", "It was refused."))

    def _write(self, message: dict[str, Any]) -> None:
        with self._writing:
            print(json.dumps(message), flush=True)


def _error(code: int, text: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": text}}
