"""What the budget gate adds to a model call, and how much is sent with a trivial task."""

import json
from decimal import Decimal

from tests.benchmarks import Figure
from tests.benchmarks.pipeline import add_agents, add_project, landing_rate, write_and_approve
from tests.fakes.model_server import FakeModelServer, call
from tests.system.instance import Instance

TIME_THE_GATE = """
from agents.llm import Usage, rates_for
from agents.models import Agent
from agents.money import gate
from agents.runs.leases import hold_lease
from agents.runs.lifecycle import begin_run, queue_run
from django.db import transaction
from tests.benchmarks import milliseconds, p50

agent, rates = Agent.objects.last(), rates_for("anthropic", "m", {"m": {"input": 1, "output": 5}})
with hold_lease("benchmark") as hold:
    with transaction.atomic():
        run = queue_run("execution", agent, "benchmark", project=agent.projects.get(), allowance_id=agent.allowance_id)
        begin_run(run, hold)
    reserve = lambda: gate.reserve(run, hold, rates, prompt_tokens=100, max_output=1000)
    print(p50(milliseconds(lambda: gate.settle(reserve(), Usage(input=10, output=10), rates), 300)))
"""


def measure(folder):
    with Instance(folder / "instance") as instance, FakeModelServer() as model:
        instance.start()
        model.respond(write_and_approve)
        instance.post("/api/providers", **model.provider(), prices={"fake-model": {"input": 3, "output": 15}})
        _, project = add_project(instance, folder, "small", review="none", check_command="true")
        add_agents(instance, project, 1, model="fake-model", max_concurrent_runs=50)
        landing_rate(instance, project, 1)
        size = len(json.dumps(model.requests[0].body, separators=(",", ":")))
        yield Figure("First request of a trivial task, with tools", size, "characters", 8000)
        yield Figure("Reserving and settling one call, p50", float(instance.python(TIME_THE_GATE)), "ms", 10)

    with Instance(folder / "capped") as instance, FakeModelServer() as model:
        instance.start()
        model.respond(lambda seen: call("glob", pattern=f"{len(seen.turns)}*").but(output_tokens=2000))
        instance.post("/api/providers", **model.provider(), prices={"fake-model": {"input": 3, "output": 15}})
        instance.patch("/api/policies/execution_limits", max_daily_usd=1, max_concurrent_runs=50)
        _, project = add_project(instance, folder, "endless", review="none")
        for number in range(50):
            instance.post("/api/tasks", project=project, title=f"Never finish {number}")
        add_agents(instance, project, 1, model="fake-model", max_concurrent_runs=50)
        instance.wait_for(lambda: instance.get("/api/events", kind="spend_cap_reached")["results"], timeout=300)
        instance.wait_for(lambda: not instance.get("/api/runs", status="running")["results"])
        yield Figure("Spend of 50 concurrent runs under a $1 cap", float(model.dollars(3, Decimal(15))), "dollars", 1)
