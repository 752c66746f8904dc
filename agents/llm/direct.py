"""Requests to a provider that need no SDK. The web process makes these, and an SDK takes it a second and 40 MB."""

import httpx2

from agents.llm.connection import CONNECT_SECONDS, api_key_of, base_url_of, network_error, origin_of
from agents.llm.failures import explained, status_error
from agents.llm.types import Endpoint, ModelError

MESSAGES_VERSION = {"anthropic-version": "2023-06-01"}


def address_of(endpoint: Endpoint, path: str) -> str:
    return f"{str(base_url_of(endpoint)).rstrip('/')}{'/v1' if endpoint.kind == 'anthropic' else ''}/{path}"


def credentials_of(endpoint: Endpoint) -> dict[str, str]:
    return {"authorization": f"Bearer {api_key_of(endpoint)}"}


def error_in(response: httpx2.Response) -> ModelError:
    try:
        body = response.json()
    except ValueError:
        body = response.text[:800]
    return status_error(response.status_code, body, response.headers)


def fetch_models(endpoint: Endpoint) -> list[str]:
    with explained(endpoint):
        origin, is_anthropic = origin_of(base_url_of(endpoint)), endpoint.kind == "anthropic"
        address = address_of(endpoint, "models?limit=1000" if is_anthropic else "models")
        headers = credentials_of(endpoint) | (MESSAGES_VERSION if is_anthropic else {})
        try:
            response = httpx2.get(address, headers=headers, timeout=CONNECT_SECONDS)
        except (httpx2.RequestError, OSError) as error:
            raise network_error(error, origin) from None
        if not response.is_success:
            raise error_in(response)
        try:
            return [model["id"] for model in response.json()["data"] or ()]
        except (ValueError, LookupError, TypeError):
            message = f"{origin} sent no list of models. Check the provider's kind and base URL."
            raise ModelError(message, "configuration", rejected=True) from None
