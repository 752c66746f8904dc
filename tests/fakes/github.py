"""A strict GitHub REST API on loopback. A request that the real one would not understand fails the test."""

import hashlib
import json
import re
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.fakes.github_repository import Hosted, PullRequest
from tests.fakes.github_wire import answer, check_request

TOKEN = "ghp_dummy_token_for_tests"
PAGING = {"page", "per_page"}
# The method, the path below the repository, the query parameters, the permission, and what answers.
ROUTES = [
    ("GET", r"pulls", {"head", "state", *PAGING}, "pull_requests=read", "_list_pulls"),
    ("POST", r"pulls", set(), "pull_requests=write", "_create_pull"),
    ("GET", r"pulls/(\d+)", set(), "pull_requests=read", "_get_pull"),
    ("PATCH", r"pulls/(\d+)", set(), "pull_requests=write", "_update_pull"),
    ("GET", r"pulls/(\d+)/(reviews|comments)", PAGING, "pull_requests=read", "_list_remarks"),
    ("GET", r"commits/(.+)/check-runs", {"filter", *PAGING}, "checks=read", "_list_check_runs"),
    ("GET", r"check-runs/(\d+)/annotations", PAGING, "checks=read", "_list_annotations"),
    ("GET", r"commits/(.+)/status", PAGING, "statuses=read", "_get_status"),
    ("GET", r"collaborators/([^/]+)/permission", set(), "metadata=read", "_get_permission"),
]


class Failure(Exception):
    def __init__(self, status, message, headers=None, cause=None):
        details = {"errors": [{"resource": "PullRequest", "code": "custom", "message": cause}]} if cause else {}
        body = answer("ValidationError" if cause else "BasicError", message=message, documentation_url="", **details)
        self.response = (status, body, headers or {})


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: dict
    status: int = 0


class FakeGitHub(Hosted):
    """`denied` holds the permissions that the token lacks, and `remaining` what is left of the primary rate limit."""

    def __init__(self, folder, files):
        super().__init__(folder, files)
        self.token, self.denied = TOKEN, set()
        self.remaining, self.reset = 5000, int(time.time()) + 600
        self.requests, self.violations = [], []
        self.failures = []  # Each answers one request.
        self.loses_answer_to = ""  # A method. The next such request takes effect, and its connection is then dropped.
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        self.api_url = f"http://127.0.0.1:{self._server.server_port}/api/v3"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        assert not self.violations

    def respond(self, request, headers):
        assert headers["User-Agent"] and headers["Accept"] == "application/vnd.github+json"
        assert headers["X-GitHub-Api-Version"] == "2022-11-28"
        try:
            status, body, extra = self._route(request, headers["Authorization"])
        except Failure as failure:
            status, body, extra = failure.response
        data = json.dumps(body).encode()
        if request.method == "GET" and status == 200:
            extra["ETag"] = f'W/"{hashlib.sha256(data).hexdigest()}"'
            if headers["If-None-Match"] == extra["ETag"]:
                status, data, extra = 304, b"", {"ETag": extra["ETag"]}
        self.remaining = max(self.remaining - (status != 304), 0)
        return status, data, {"X-RateLimit-Remaining": self.remaining, "X-RateLimit-Reset": self.reset} | extra

    def _route(self, request, authorization):
        if authorization != f"Bearer {self.token}":
            raise Failure(401, "Bad credentials")
        if self.failures:
            raise self.failures.pop(0)
        if not self.remaining:
            raise Failure(403, "API rate limit exceeded for user ID 1.")
        for method, pattern, parameters, permission, name in ROUTES:
            match = re.fullmatch(rf"/api/v3/(repos/[^/]+/[^/]+|repositories/1)/{pattern}", request.path)
            if match and method == request.method:
                assert request.query.keys() <= parameters, request
                if match[1] not in ("repos/acme/shop", "repositories/1"):
                    raise Failure(404, "Not Found")
                if permission in self.denied:
                    needs = {"X-Accepted-GitHub-Permissions": permission}
                    raise Failure(403, "Resource not accessible by personal access token", needs)
                return getattr(self, name)(request, *match.groups()[1:])
        raise AssertionError(f"GitHub has no {request.method} {request.path}")

    def _page(self, request, items):
        size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
        path = request.path.replace("/api/v3/repos/acme/shop", "").replace("/api/v3/repositories/1", "")
        link = f'<{self.api_url}/repositories/1{path}?{urlencode(request.query | {"page": page + 1})}>; rel="next"'
        return items[(page - 1) * size : page * size], {"Link": link} if len(items) > page * size else {}

    def _pull(self, number):
        if not 0 < int(number) <= len(self.pulls):
            raise Failure(404, "Not Found")
        return self.pulls[int(number) - 1]

    def _list_pulls(self, request):
        state, head = request.query.get("state", "open"), request.query.get("head", "")
        pulls = [pull for pull in reversed(self.pulls) if state in ("all", pull.state)]
        pulls = [pull for pull in pulls if ":" not in head or head == f"acme:{pull.head}"]
        return 200, *self._page(request, [self.describe(pull, "PullRequestSimple") for pull in pulls])

    def _create_pull(self, request):
        check_request("ReposOwnerRepoPullsPostBody", request.body)
        pull = PullRequest(len(self.pulls) + 1, **request.body)
        self._validate(pull.title, pull.body)
        if any((other.head, other.state) == (pull.head, "open") for other in self.pulls):
            raise Failure(422, "Validation Failed", cause=f"A pull request already exists for acme:{pull.head}.")
        if not self.tip(pull.head) or not self.bare.git("rev-list", f"{pull.base}..{pull.head}"):
            raise Failure(422, "Validation Failed", cause=f"No commits between {pull.base} and {pull.head}")
        self.pulls.append(pull)
        return 201, self.describe(pull), {}

    def _validate(self, title, body):
        if len(title) > 256 or len(body) > 65_536:
            raise Failure(422, "Validation Failed", cause="The title or body is too long")

    def _get_pull(self, request, number):
        return 200, self.describe(self._pull(number)), {}

    def _update_pull(self, request, number):
        check_request("ReposOwnerRepoPullsPullNumberPatchBody", request.body)
        self._validate(request.body.get("title", ""), request.body.get("body", ""))
        self.refresh(pull := self._pull(number))
        vars(pull).update(request.body)
        return 200, self.describe(pull), {}

    def _list_remarks(self, request, number, kind):
        return 200, *self._page(request, getattr(self._pull(number), kind))

    def _list_check_runs(self, request, commit):
        page, headers = self._page(request, runs := list(self.check_runs.get(commit, {}).values()))
        schema = "ReposOwnerRepoCommitsRefCheckRunsGetResponse200"
        return 200, answer(schema, total_count=len(runs), check_runs=page), headers

    def _list_annotations(self, request, run_id):
        return 200, *self._page(request, self.annotations[int(run_id)])

    def _get_status(self, request, commit):
        page, headers = self._page(request, statuses := list(self.statuses.get(commit, {}).values()))
        return 200, answer("CombinedCommitStatus", sha=commit, total_count=len(statuses), statuses=page), headers

    def _get_permission(self, request, login):
        if login not in self.access:
            raise Failure(404, f"{login} is not a user")
        return 200, answer("RepositoryCollaboratorPermission", permission=self.access[login]), {}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        github, url = self.server.github, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        github.requests.append(request := Request(self.command, url.path, dict(parse_qsl(url.query)), body))
        try:
            request.status, data, headers = github.respond(request, self.headers)
        except Exception as error:
            github.violations.append(error)
            raise
        if github.loses_answer_to == self.command:
            github.loses_answer_to = ""
            return
        self.send_response(request.status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(data)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PATCH = do_GET

    def log_message(self, *_):
        pass
