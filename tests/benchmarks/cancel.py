"""From cancelling a task to the end of its run."""

import time

from tests.benchmarks import Figure
from tests.benchmarks.pipeline import add_agents, add_project
from tests.fakes.model_server import FakeModelServer, hang
from tests.system.instance import Instance


def measure(folder):
    with Instance(folder / "instance") as instance, FakeModelServer() as model:
        instance.start()
        model.respond(lambda _: hang("Let me think"))
        instance.post("/api/providers", **model.provider())
        command = {"runtime": "command", "command": "echo started; sleep 600"}
        for name, agent in (("command", command), ("model call", {})):
            _, project = add_project(instance, folder, name, review="none")
            add_agents(instance, project, 1, **agent)
            slowest = max(seconds_to_cancel(instance, project, number) for number in range(10))
            yield Figure(f"Cancelling a running {name}, slowest of 10", slowest, "s", 2)


def seconds_to_cancel(instance, project, number):
    task = instance.post("/api/tasks", project=project, title=f"Wait {number}")["id"]
    [run] = instance.wait_for(lambda: instance.get("/api/runs", task=task)["results"])
    instance.wait_for(lambda: instance.get(f"/api/runs/{run['id']}/transcript")["results"])
    started = time.perf_counter()
    instance.post(f"/api/tasks/{task}/cancel")
    instance.wait_for(lambda: instance.get(f"/api/runs/{run['id']}")["status"] == "cancelled")
    return time.perf_counter() - started
