import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from decimal import Decimal

import httpx
import pytest
from django.db import transaction

from agents.access.tokens import token_of
from agents.gateway import relay
from agents.gateway.halts import read_halt
from agents.models import Budget, Charge, Lease, Run
from agents.runs.leases import hold_lease
from agents.runs.lifecycle import Ending, Outcome, begin_run, finish_run, queue_run
from tests.factories import fresh, make_agent, make_project, make_provider, make_task, set_limits
from tests.fakes.model_server import drop, fail, fail_midway, hang, say
from tests.system.instance import wait_for

HELLO = [{"role": "user", "content": "Hello"}]
REQUESTS = {
    "anthropic": ("messages", {"messages": HELLO, "max_tokens": 128_000}),
    "openai": ("responses", {"input": HELLO}),
    "openai_compatible": ("chat/completions", {"messages": HELLO}),
}
PRICES = {"own": {"input": 2, "output": 10}}


class Caller:
    """A live run, and its program's view of the gateway."""

    def __init__(self, http, run):
        self.http, self.run = http, run
        self.path, self.body = REQUESTS[run.provider.kind]

    def request(self, token=None, **changes):
        headers = {"x-api-key": token or token_of(self.run)}
        body = {"model": "another-model", "stream": True, **self.body, **changes}
        return self.http.build_request("POST", self.path, json=body, headers=headers)

    def ask(self, token=None, **changes):
        return self.http.send(self.request(token, **changes))

    def states(self):
        return list(Charge.objects.filter(run=self.run).order_by("pk").values_list("state", flat=True))


@pytest.fixture
def start(web, model_server):
    with ExitStack() as stack:
        http = stack.enter_context(httpx.Client(base_url=f"{web}/gateway/v1/", timeout=60, trust_env=False))

        def start(kind="anthropic", **fields):
            provider = make_provider(model_server, kind, prices=PRICES, **fields)
            agent = make_agent(command="true", provider=provider, model="own")
            subject = f"trial:{agent.pk}"
            with transaction.atomic():
                run = queue_run(Run.Kind.EXECUTION, agent, subject, project=None, allowance_id=agent.allowance_id)
            begin_run(run, stack.enter_context(hold_lease(subject)))
            return Caller(http, run)

        yield start


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("kind", REQUESTS)
def test_a_call_goes_to_the_runs_own_model_and_is_charged_what_it_cost(start, model_server, kind, stream):
    caller = start(kind)
    model_server.script(say("Good morning", chunks=1))

    response = caller.ask(stream=stream)

    assert response.status_code == 200
    assert "Good morning" in response.text
    assert '"choices": []' not in response.text
    (seen,) = model_server.requests
    assert (seen.model, seen.max_output) == ("own", 8192)
    assert token_of(caller.run) not in json.dumps(seen.headers)
    assert caller.states() == ["settled"]
    assert fresh(caller.run).cost_usd == model_server.dollars(2, 10) > 0


def test_only_a_live_runs_token_is_taken(start, model_server, settings):
    caller = start()

    assert caller.ask("nonsense").status_code == 401
    assert caller.ask(settings.HOME.operator_token()).status_code == 401
    finish_run(caller.run, Outcome(Ending.FINISHED))
    assert caller.ask().status_code == 401
    assert not model_server.requests


def test_a_request_that_is_refused_costs_nothing_and_says_why(start, model_server):
    caller = start()

    assert "`mcp_servers`" in caller.ask(mcp_servers=[{}]).json()["error"]["message"]
    assert caller.ask(context_management={"edits": [3]}).status_code == 400
    caller.path = "responses"
    assert "does not speak" in caller.ask().text
    caller.path = "files"
    assert caller.ask().status_code == 404
    assert not caller.states()
    assert not model_server.requests


def test_counting_tokens_is_free(start):
    caller = start()
    caller.path = "messages/count_tokens"

    assert caller.ask(stream=None).json()["input_tokens"] > 0
    assert not caller.states()


def test_calls_at_once_cannot_pass_the_cap(start, model_server):
    set_limits(max_run_usd="0.25")
    caller = start()
    model_server.respond(lambda _: say("On and on", output_tokens=100_000))

    with ThreadPoolExecutor(8) as pool:
        statuses = [response.status_code for response in pool.map(lambda _: caller.ask(), range(8))]

    assert set(statuses) == {200, 400}
    assert Decimal("0.2") < model_server.dollars(2, 10) <= Decimal("0.25")
    halt = read_halt(caller.run)
    assert (halt.ending, halt.cap.key) == (Ending.CAP, "execution")
    assert Lease.objects.get(pk=caller.run.lease_id).stop_reason == "halt"
    assert not Budget.objects.exclude(usd_reserved=0).exists()


def test_a_reply_that_a_cap_cuts_off_ends_the_run_as_capped(start, model_server):
    set_limits(max_run_usd="0.05")
    caller = start()
    model_server.script(say("On and on", output_tokens=100_000))

    assert "max_tokens" in caller.ask().text
    assert read_halt(caller.run).ending == Ending.CAP


def test_a_client_that_hangs_up_is_charged_and_the_provider_is_let_go(start, model_server):
    caller = start()
    model_server.script(hang("Half a rep"))

    response = caller.http.send(caller.request(), stream=True)
    assert any("Half" in line for line in response.iter_lines())
    response.close()

    assert model_server.abandoned.wait(30)
    wait_for(lambda: caller.states() == ["assumed"])
    assert fresh(caller.run).cost_usd >= model_server.dollars(2, 10)


@pytest.mark.parametrize(
    ("step", "status", "state", "ending"),
    [
        (fail(500), 500, "released", None),
        (fail(400, "prompt is too long"), 400, "released", None),
        (fail(400, "Unknown beta"), 400, "released", None),
        (drop(), 200, "assumed", None),
        (say("No count").but(report_usage=False), 200, "assumed", None),
        (fail(400, "Your credit balance is too low"), 400, "released", Ending.CONFIGURATION),
        (fail(429, headers={"retry-after": "3600"}), 400, "released", Ending.RATE_LIMIT),
        (fail_midway("rate_limit_error", "Slow down"), 200, "assumed", Ending.RATE_LIMIT),
    ],
)
def test_each_failure_has_its_charge_and_ends_the_run_only_if_retrying_is_useless(
    start, model_server, step, status, state, ending
):
    caller = start()
    model_server.script(step, say("Again"))

    assert caller.ask().status_code == status
    assert caller.states() == [state]
    assert getattr(read_halt(caller.run), "ending", None) == ending
    assert fresh(caller.run.provider).rate_limited == (ending == Ending.RATE_LIMIT)
    assert caller.ask().status_code == (400 if ending else 200)


def test_a_short_rate_limit_is_waited_out(start, model_server, monkeypatch):
    monkeypatch.setattr(relay, "RATE_LIMIT_PAUSES", (0.01,))
    caller = start()
    model_server.script(fail(429), say("Now"))

    assert caller.ask().status_code == 200
    assert caller.states() == ["settled"]


def test_a_key_that_the_provider_quotes_back_reaches_nobody(start):
    caller = start(api_key="wrong-key-0123456789")

    response = caller.ask()

    assert "Incorrect API key" in response.text
    assert "wrong-key" not in response.text + read_halt(caller.run).error


def test_a_command_that_retries_for_ever_is_stopped_by_its_cap(web, workers, repository, model_server):
    script = """import os, urllib.request as http
while True:
    body = b'{"messages": [{"role": "user", "content": "Hi"}]}'
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    try:
        http.urlopen(http.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)).read()
    except OSError:
        pass
"""
    repository.commit({"agent.py": script})
    project = make_project(repository)
    provider = make_provider(model_server, "openai_compatible", prices=PRICES)
    make_agent(project, command="python3 agent.py", provider=provider, model="own")
    model_server.respond(lambda _: say("On and on", output_tokens=100_000))

    task = make_task(project, max_usd="0.20")
    workers.drain()

    assert (fresh(task).status, fresh(task).held_by) == ("blocked", task.budget)
    assert Run.objects.get().ending == Ending.CAP
    assert 0 < model_server.dollars(2, 10) <= Decimal("0.20")
