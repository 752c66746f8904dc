"""GitHub's REST API for one repository: conditional requests, paging, rate limits, and errors that state the fix."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote, urlencode

from pydantic import BaseModel

from missioncontrol import limits
from missioncontrol.database import release_connection
from missions.git import MustWait, Rejected
from missions.github import shapes
from missions.github.address import Address, explain_missing_token

if TYPE_CHECKING:
    import ssl

    import httpx2

# The one version that github.com and every supported Enterprise Server share. Later ones drop `merge_commit_sha`.
HEADERS = {
    "Accept": "application/vnd.github+json",
    "X-GitHub-Api-Version": "2022-11-28",
    "User-Agent": "mission-control",
}
PAGE = 100
MOST_PAGES = 50
MOST_REDIRECTS = 3
NEW_TOKEN = "Set a new github_token on the project, or restart with a new GITHUB_TOKEN."

ShapeT = TypeVar("ShapeT", bound=BaseModel)


class NotFound(Rejected):
    """GitHub also says this of what a token may not see."""


class RateLimited(MustWait):
    def __init__(self, seconds: float) -> None:
        super().__init__("GitHub's rate limit is used up, so it is left alone until that ends.")
        self.pause = timedelta(seconds=min(max(seconds, 1), 3660))


@contextmanager
def connect(address: Address) -> Iterator["GitHub"]:
    import httpx2

    with httpx2.Client(headers=HEADERS, timeout=30, verify=_load_certificates()) as http:
        yield GitHub(address, http)


@cache
def _load_certificates() -> "ssl.SSLContext":
    """Once, as it takes longer than the rest of a look at a quiet pull request."""
    import httpx2

    return httpx2.create_ssl_context()


class GitHub:
    """`remembered` holds earlier answers by URL, and `answers` gathers those to remember for next time."""

    def __init__(self, address: Address, http: "httpx2.Client") -> None:
        self._address = address
        self._http = http
        self._repository = f"{address.root}/repos/{address.owner}/{address.name}"
        self.remembered: dict[str, Any] = {}
        self.answers: dict[str, Any] = {}

    def require_access(self, branch: str) -> None:
        """Read each kind of thing that following a pull request needs."""
        commit = f"commits/{quote(f'heads/{branch}')}"
        for path in ("pulls", f"{commit}/check-runs", f"{commit}/status"):
            self._send("GET", f"{self._repository}/{path}?per_page=1")

    def find_pull(self, branch: str) -> shapes.Pull | None:
        pulls = self._list(shapes.Pull, "pulls", head=f"{self._address.owner}:{branch}", state="all")
        return next((pull for pull in pulls if pull.head.ref == branch), None)

    def get_pull(self, number: int) -> shapes.Pull:
        return self._page(shapes.Pull, f"{self._repository}/pulls/{number}")[0][0]

    def open_pull(self, *, head: str, base: str, title: str, body: str) -> shapes.Pull:
        fields = {"head": head, "base": base, "title": title, "body": body}
        return _read(shapes.Pull, self._send("POST", f"{self._repository}/pulls", json=fields))[0]

    def edit_pull(self, number: int, **fields: str) -> shapes.Pull:
        return _read(shapes.Pull, self._send("PATCH", f"{self._repository}/pulls/{number}", json=fields))[0]

    def list_reviews(self, number: int) -> list[shapes.Review]:
        return self._list(shapes.Review, f"pulls/{number}/reviews")

    def list_line_comments(self, number: int) -> list[shapes.LineComment]:
        return self._list(shapes.LineComment, f"pulls/{number}/comments")

    def list_check_runs(self, commit: str) -> list[shapes.CheckRun]:
        return self._list(shapes.CheckRun, f"commits/{commit}/check-runs", key="check_runs", filter="latest")

    def list_annotations(self, check_run: int) -> list[shapes.Annotation]:
        return self._list(shapes.Annotation, f"check-runs/{check_run}/annotations")

    def list_statuses(self, commit: str) -> list[shapes.CommitStatus]:
        return self._list(shapes.CommitStatus, f"commits/{commit}/status", key="statuses")

    def may_write(self, login: str) -> bool:
        try:
            found, _ = self._page(shapes.Access, f"{self._repository}/collaborators/{quote(login, '')}/permission")
        except NotFound:
            return False
        return found[0].permission in ("admin", "write")

    def _list(self, shape: type[ShapeT], path: str, key: str = "", **query: str) -> list[ShapeT]:
        found: list[ShapeT] = []
        url = f"{self._repository}/{path}?{urlencode(query | {'per_page': PAGE})}"
        for _ in range(MOST_PAGES):
            items, url = self._page(shape, url, key)
            found += items
            if not url:
                break
        return found

    def _page(self, shape: type[ShapeT], url: str, key: str = "") -> tuple[list[ShapeT], str]:
        """An unchanged answer (304) does not count against the rate limit."""
        known = self.remembered.get(url)
        response = self._send("GET", url, headers={"If-None-Match": known["etag"]} if known else {})
        if known and response.status_code == 304:
            self.answers[url] = known
            return [shape.model_validate(item) for item in known["items"]], known["next"]
        items, following = _read(shape, response, key), response.links.get("next", {}).get("url", "")
        # A full last page is unchanged when another comes after it, so it is never taken on trust.
        if (etag := response.headers.get("ETag")) and (following or len(items) < PAGE):
            self.answers[url] = {"etag": etag, "items": [item.model_dump() for item in items], "next": following}
        return items, following

    def _send(self, method: str, url: str, **options: Any) -> "httpx2.Response":
        import httpx2

        address = self._address
        if not address.token:
            raise Rejected(explain_missing_token(address.root))
        options["headers"] = options.get("headers", {}) | {"Authorization": f"Bearer {address.token}"}
        release_connection()
        for _ in range(MOST_REDIRECTS):  # A repository that was renamed redirects.
            if not url.startswith(f"{address.root}/"):
                raise Rejected(f"{address.root} pointed elsewhere, and the token is only for it. Check github_api_url.")
            try:
                response = self._http.request(method, url, **options)
            except httpx2.HTTPError as error:
                raise MustWait(f"{address.root} cannot be reached just now ({type(error).__name__}).") from None
            if response.is_error:
                raise self._explain(response)
            if not response.has_redirect_location:
                return response
            url = str(response.url.join(response.headers["Location"]))
        raise MustWait(f"{address.root} keeps redirecting.")

    def _explain(self, response: "httpx2.Response") -> Exception:
        status, headers = response.status_code, response.headers
        said = _message_of(response).replace(self._address.token, "[redacted]")
        repository = f"{self._address.owner}/{self._address.name}"
        if status in (403, 429) and (pause := _pause_asked_by(response, said)):
            return RateLimited(pause)
        if status == 401:
            return Rejected(f"GitHub refused the token ({said}): it has expired or was revoked. {NEW_TOKEN}")
        if status == 403:
            needed = headers.get("X-Accepted-GitHub-Permissions") or "the repo scope"
            return Rejected(f"GitHub refused access to {repository} ({said}). The token needs {needed} there.")
        if status == 404:
            return NotFound(f"GitHub does not show {repository} to the token. Give it access to that. {NEW_TOKEN}")
        if status >= 500 or status == 408:
            return MustWait(f"GitHub is in trouble just now ({status}).")
        return Rejected(f"GitHub refused a request about {repository}: {said}.")


def _read(shape: type[ShapeT], response: "httpx2.Response", key: str = "") -> list[ShapeT]:
    try:
        data = response.json()[key] if key else response.json()
        return [shape.model_validate(item) for item in (data if isinstance(data, list) else [data])]
    except (ValueError, KeyError, TypeError):
        raise Rejected(f"{response.url.host} did not answer as GitHub does. Check github_api_url.") from None


def _message_of(response: "httpx2.Response") -> str:
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        body = response.json()
        causes = [error.get("message") or f"{error['field']} is {error['code']}" for error in body.get("errors", [])]
        return limits.cut(": ".join([body["message"], *causes]).replace("\0", "").rstrip("."), 500)
    return f"status {response.status_code}"


def _pause_asked_by(response: "httpx2.Response", said: str) -> float:
    """Seconds, in the order of precedence that GitHub documents. 0 if this is no rate limit."""
    after, reset = response.headers.get("Retry-After", ""), response.headers.get("X-RateLimit-Reset", "")
    if after.isdecimal():
        return int(after) + 1
    if response.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    return 60 if response.status_code == 429 or "rate limit" in said.lower() else 0
