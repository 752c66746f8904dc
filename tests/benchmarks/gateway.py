"""What the gateway adds to the time until a model's first token."""

import time

import httpx

from tests.benchmarks import Figure, p50, p95
from tests.fakes.model_server import FakeModelServer, say
from tests.repositories import Repository
from tests.system.instance import Instance, wait_for

CALLS = 100
WARM_UP = 10
# About the size of Claude Code's requests early in a task.
HISTORY = [{"role": role, "content": f"{turn} " + "x" * 2000} for turn in range(15) for role in ("user", "assistant")]
REQUEST = {
    "model": "claude-sonnet-5-6",
    "max_tokens": 1000,
    "stream": True,
    "messages": [*HISTORY, {"role": "user", "content": "Go on."}],
}


def measure(folder):
    with FakeModelServer() as model, Instance(folder / "instance") as instance, httpx.Client(trust_env=False) as http:
        model.respond(lambda _: say("Hello there"))
        token = _token_of_a_run(instance.start(), model, folder)
        pairs = [
            (_first_token(http, model.url, model.api_key), _first_token(http, f"{instance.url}/gateway", token))
            for _ in range(WARM_UP + CALLS)
        ]
    added = [through - direct for direct, through in pairs[WARM_UP:]]
    yield Figure("Gateway: added to the first token of a 60 kB request, p50", p50(added), "ms", 20)
    yield Figure("Gateway: added to the first token of a 60 kB request, p95", p95(added), "ms")


def _token_of_a_run(instance, model, folder):
    repository = Repository.create(folder / "repo", {"README.md": "Hello\n"})
    instance.patch("/api/policies/execution_limits", max_run_usd=9)
    provider = instance.post("/api/providers", **model.provider())["id"]
    project = instance.post("/api/projects", name="timed", repo=str(repository.path), review="none")["id"]
    command = 'echo "$ANTHROPIC_API_KEY" > token.new; mv token.new token; sleep 3600'
    agent = {"runtime": "command", "command": command, "provider": provider, "projects": [project]}
    instance.post("/api/agents", name="waiting", **agent)
    instance.post("/api/tasks", project=project, title="Wait")
    return wait_for(lambda: next(instance.home.projects.rglob("token"), None)).read_text().strip()


def _first_token(http, url, key):
    headers = {"x-api-key": key, "anthropic-version": "2023-06-01"}
    started = time.perf_counter()
    with http.stream("POST", f"{url}/v1/messages", json=REQUEST, headers=headers) as response:
        response.raise_for_status()
        first, *_ = [time.perf_counter() for line in response.iter_lines() if "text_delta" in line]
    return (first - started) * 1000
