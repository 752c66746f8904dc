"""The REST API, as commands use it. Whatever goes wrong ends the command with one line and exit status 1."""

import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from missioncontrol.cli.output import Row, make_line
from missioncontrol.home import Home

PAGE = 1000
PATIENCE_SECONDS = 900  # The first look at a repository clones it.


class Failed(SystemExit):
    def __init__(self, message: str) -> None:
        super().__init__(make_line(message))


class Unreachable(Failed):
    """The instance gave no answer."""


@dataclass(frozen=True)
class Client:
    """Paths are relative to `/api`. It uses no proxy and follows no redirect, so the token goes only to `url`."""

    url: str
    token: str = field(repr=False)

    def get(self, path: str, /, **query: Any) -> Any:
        return self.send("GET", f"{path}?{urlencode(given(**query))}")

    def post(self, path: str, /, **body: Any) -> Any:
        """Fields that are None are left out."""
        return self.send("POST", path, given(**body))

    def patch(self, path: str, changes: Row) -> Any:
        if not changes:
            raise Failed("Give something to change. --help lists the options.")
        return self.send("PATCH", path, changes)

    def delete(self, path: str) -> None:
        self.send("DELETE", path)

    def rows(self, path: str, /, *, limit: int | None = None, **filters: Any) -> list[Row]:
        """A list's newest `limit` rows, or all of them."""
        page = self.get(path, limit=min(limit or PAGE, PAGE), **filters)
        rows = page["results"]
        while page["next"] and (limit is None or len(rows) < limit):
            page = self.send("GET", f"{path}?{urlsplit(page['next']).query}")
            rows += page["results"]
        return rows[:limit]

    def find(self, path: str, name: str) -> Row:
        """The project, agent or provider with this name in any letter case, or else with this id."""
        if found := pick_by_name(rows := self.rows(path), name):
            return found
        known = ", ".join(sorted(row["name"] for row in rows)) or "none yet"
        raise Failed(f"There is no {path.removesuffix('s')} called {name}. There are: {known}.")

    def find_id(self, path: str, name: str | None) -> int | None:
        return self.find(path, name)["id"] if name else None

    def names(self, path: str) -> dict[int | None, str]:
        return {None: ""} | {row["id"]: row["name"] for row in self.rows(path)}

    def choose_project(self, name: str | None) -> Row:
        """The project that is named, or else the one that the current folder is in, or else the only one."""
        if name:
            return self.find("projects", name)
        projects, here = self.rows("projects"), Path.cwd()
        for folder in (here, *here.parents):
            if around := [project for project in projects if project["repo"] == str(folder)]:
                projects = around
                break
        if not projects:
            raise Failed("There is no project yet. Register one with `missioncontrol project add PATH`.")
        if len(projects) > 1:
            raise Failed(f"Choose a project with --project: {', '.join(sorted(row['name'] for row in projects))}.")
        return projects[0]

    def send(self, method: str, path: str, body: Row | None = None) -> Any:
        with self.open(method, path, body) as response:
            return None if response.status == 204 else self._read(response)

    @contextmanager
    def open(self, method: str, path: str, body: Row | None = None) -> Iterator[HTTPResponse]:
        """A successful response, for reading something other than JSON."""
        address = urlsplit(self.url)
        kind = HTTPSConnection if address.scheme == "https" else HTTPConnection
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            with closing(kind(address.netloc, timeout=PATIENCE_SECONDS)) as connection:
                connection.request(method, f"/api/{path}", json.dumps(body) if body else None, headers)
                response = connection.getresponse()
                if response.status >= 300:
                    raise Failed(self._read(response)["detail"])
                yield response
        except ConnectionRefusedError:
            raise Unreachable(
                f"Mission Control is not running at {self.url}. Start it with `missioncontrol up`."
            ) from None
        except (OSError, HTTPException) as error:
            raise Unreachable(f"Mission Control does not answer at {self.url}: {error}") from None

    def _read(self, response: HTTPResponse) -> Any:
        if response.headers.get_content_type() != "application/json":
            raise Unreachable(f"{self.url} answered {response.status} {response.reason}, and not with JSON.")
        return json.load(response)


def connect() -> Client:
    home = Home.current()
    url, token = home.url(), os.environ.get("MISSIONCONTROL_TOKEN", "").strip()
    if not url.startswith(("http://", "https://")):
        raise Failed(f"MISSIONCONTROL_URL must start with http:// or https://, and {url} does not.")
    if not (token.isascii() and token.isprintable()):
        raise Failed("MISSIONCONTROL_TOKEN holds characters that no token has.")
    if token or url == home.recorded_url():
        return Client(url, token or home.operator_token())
    if os.environ.get("MISSIONCONTROL_URL"):
        raise Failed(f"{url} is not this data home's instance. Set MISSIONCONTROL_TOKEN to one of its tokens.")
    raise Unreachable(f"Mission Control is not running in {home.path}. Start it with `missioncontrol up`.")


def pick_by_name(rows: list[Row], name: str) -> Row | None:
    named = [row for row in rows if row["name"].lower() == name.lower()]
    return next(iter(named or [row for row in rows if str(row["id"]) == name]), None)


def given(**values: Any) -> Row:
    """Without the options that were left out."""
    return {name: value for name, value in values.items() if value is not None}
