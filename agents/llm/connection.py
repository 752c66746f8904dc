"""An SDK client for one endpoint. Only the SDK in use is imported."""

import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import httpx2

from agents.llm.failures import status_error
from agents.llm.types import Endpoint, Json, ModelError
from agents.llm.wire import clean_json

DEFAULT_URLS = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com/v1",
    "ollama": "http://127.0.0.1:11434",
}
# A local model can read a long prompt, and a hosted one can reason, for minutes without sending a byte.
IDLE_SECONDS = 600.0
CONNECT_SECONDS = 10.0
# Servers commonly close an idle connection after 5 s, and a request lost that way has an unknown cost.
LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=100, keepalive_expiry=4)

_connecting = threading.Lock()


class Connection:
    def __init__(self, endpoint: Endpoint) -> None:
        self.url = base_url_of(endpoint)
        self.origin = origin_of(self.url)
        # Every option is given, since the SDKs fill in missing ones from the environment.
        options: Json = {"api_key": api_key_of(endpoint), "base_url": self.url, "max_retries": 0}
        options["http_client"] = httpx2.AsyncClient(limits=LIMITS)
        self._sdk: Any
        self._client: Any
        if endpoint.kind == "anthropic":
            import anthropic

            self._sdk, self._client = anthropic, anthropic.AsyncAnthropic(**options, open_telemetry=False)
        else:
            import openai

            self._sdk, self._client = openai, openai.AsyncOpenAI(**options)
            self._client.organization = self._client.project = self._client.admin_api_key = None
        # No option stops the SDKs from reading *_CUSTOM_HEADERS, which may hold another server's key.
        self._client._custom_headers = {}

    async def get(self, path: str) -> httpx2.Response:
        with self.translate_errors():
            return await self._client.get(path, cast_to=httpx2.Response, options={"timeout": CONNECT_SECONDS})

    async def post(self, path: str, body: Json, *, stream: bool = False) -> httpx2.Response:
        """Post plain JSON. The SDKs' typed methods walk every message and event, which costs more than the call."""
        options = {"timeout": httpx2.Timeout(IDLE_SECONDS, connect=CONNECT_SECONDS)}
        with self.translate_errors():
            return await self._client.post(
                path, cast_to=httpx2.Response, body=clean_json(body), options=options, stream=stream
            )

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except self._sdk.APIStatusError as error:
            raise status_error(error.status_code, error.body, error.response.headers) from None
        except httpx2.SSEError as error:
            message = f"{self.origin} did not stream a reply: {error} Check the provider's kind and base URL."
            raise ModelError(message, "configuration") from None
        except (self._sdk.APIConnectionError, httpx2.RequestError, OSError) as error:
            raise network_error(error, self.origin) from None


def network_error(error: BaseException, origin: str) -> ModelError:
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
        message = f"The certificate of {origin} is not trusted. Check the base URL, or set SSL_CERT_FILE."
        return ModelError(message, "configuration", rejected=True)
    if any(isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError) for cause in causes):
        message = f"Cannot connect to {origin}. Check that the server is up and the base URL is right."
        return ModelError(message, "transient", rejected=True)
    if any(isinstance(cause, httpx2.TimeoutException) for cause in causes):
        return ModelError(f"{origin} stayed silent for too long.", "transient")
    return ModelError(f"The connection to {origin} broke before the reply was complete.", "transient")


def connect(endpoint: Endpoint) -> Connection:
    with _connecting:  # Runs that start together would otherwise each build a client.
        return _cached_connection(endpoint)


_cached_connection = lru_cache(maxsize=64)(Connection)


def base_url_of(endpoint: Endpoint) -> httpx2.URL:
    text = (endpoint.base_url or DEFAULT_URLS.get(endpoint.kind, "")).rstrip("/")
    if endpoint.kind == "ollama":
        text = f"{text.removesuffix('/v1')}/v1"
    with suppress(ValueError, httpx2.InvalidURL):
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return httpx2.URL(text)
    raise ModelError("The provider's base URL is not a valid http:// or https:// URL.", "configuration", rejected=True)


def origin_of(url: httpx2.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def api_key_of(endpoint: Endpoint) -> str:
    key = endpoint.api_key.strip()
    if not key and not endpoint.base_url and endpoint.kind != "ollama":
        raise ModelError("The provider has no API key. Give it one.", "configuration", rejected=True)
    if not (key.isascii() and key.isprintable()):
        raise ModelError("The provider's API key has stray characters. Enter it again.", "configuration", rejected=True)
    return key or "none"
