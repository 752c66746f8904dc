"""The fake model server's HTTP: routes, keys and streaming."""

import json
import select
import socket
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from tests.fakes import model_completions, model_messages, model_responses
from tests.fakes.model_wire import Rejection, count_tokens, require

WIRES = {"/v1/messages": model_messages, "/v1/responses": model_responses, "/v1/chat/completions": model_completions}
# Under this path the server acts as Ollama does: it wants no key, and silently cuts a prompt that is too long.
OLLAMA = "/ollama"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        self.fake = self.server.fake
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = urlsplit(self.path).path
        self.ollama = path.startswith(OLLAMA)
        self.route = path.removeprefix(OLLAMA)
        wire = WIRES.get(self.route, model_messages if "anthropic-version" in self.headers else model_completions)
        try:
            self._check_key()
            if self.command == "POST" and self.route in WIRES:
                self._answer(wire, self._parse(wire, raw))
            else:
                self._send_json(200, self._look_up(raw))
        except Rejection as rejection:
            self.fake.rejections.append(str(rejection))
            self._send_json(rejection.status, wire.error(rejection), rejection.headers)

    do_GET = do_POST

    def _check_key(self):
        key = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        if key != self.fake.api_key and not self.ollama:
            raise Rejection(f"Incorrect API key provided: {key}.", 401)

    def _parse(self, wire, raw):
        headers = {name.lower(): value for name, value in self.headers.items()}
        try:
            body = json.loads(raw)
            json.dumps(body, ensure_ascii=False, allow_nan=False).encode()  # Refuses lone surrogates and NaN.
            seen = wire.parse(body, headers)
            require(isinstance(body["model"], str) and body["model"], "model: Field required")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Rejection(f"The request body is not valid: {error!r}") from error
        seen.headers = headers
        return seen

    def _look_up(self, raw):
        fake = self.fake
        match self.command, self.route:
            case "GET", "/v1/models":
                models = [{"id": name, "object": "model", "type": "model"} for name in fake.models]
                return {"object": "list", "data": models, "has_more": False}
            case "POST", "/v1/messages/count_tokens":
                return {"input_tokens": count_tokens(raw.decode())}
            case "GET", "/api/ps" if self.ollama:
                return {"models": [{"name": name, "context_length": fake.context_window} for name in [*fake.loaded]]}
            case "POST", "/api/chat" if self.ollama:
                return fake.try_prompt(json.loads(raw))
        raise Rejection(f"Invalid URL ({self.command} {self.route})", 404)

    def _answer(self, wire, seen):
        step, answer = self.fake.accept(wire, seen, cuts_silently=self.ollama)
        if step.ending == "mute":
            self._wait_for_hang_up(None)
        elif seen.body.get("stream"):
            self._stream(wire, step, answer)
        else:
            self._send_json(200, wire.whole(answer))

    def _stream(self, wire, step, answer):
        self._send_head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for event in wire.events(answer):
            if step.ending != "complete" and wire.is_ending(event):
                break
            if step.delay and wire.is_output(event):
                self._wait_for_hang_up(step.delay)
            self._send_event(event)
        if step.ending == "hang":
            self._wait_for_hang_up(None)
        if step.ending == "drop":
            raise ConnectionAbortedError
        if step.ending == "error":
            self._send_event(wire.error_event(step.error_type, step.error))
        self.wfile.write(b"0\r\n\r\n")

    def _wait_for_hang_up(self, seconds):
        poller = select.poll()
        poller.register(self.connection, select.POLLIN)
        if poller.poll(None if seconds is None else seconds * 1000):
            self.fake.abandoned.set()
            raise ConnectionAbortedError

    def _send_event(self, event):
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        data = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
        try:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        except ConnectionError:
            self.fake.abandoned.set()
            raise

    def _send_json(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self._send_head(status, {"content-type": "application/json", "content-length": len(data), **(headers or {})})
        self.wfile.write(data)

    def _send_head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()


def hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
