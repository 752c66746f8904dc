"""From `kill -9` to the task's agent running again, with the usual 30 s lease."""

import random
import time

import psutil

from tests.benchmarks import Figure, p50
from tests.repositories import Repository
from tests.system.instance import Instance, wait_for

ROUNDS = 3
GOAL_SECONDS = 10


def measure(folder):
    repository = Repository.create(folder / "repo", {"README.md": "Hello\n"})
    pauses = random.Random(1)
    with Instance(folder / "instance") as instance:
        instance.start()
        project = instance.post("/api/projects", name="recovery", repo=str(repository.path))["id"]
        command = "echo more >> work.txt; echo working; sleep 600"
        instance.post("/api/agents", name="Sleeper", runtime="command", command=command, projects=[project])
        instance.post("/api/tasks", project=project, title="Outlast the kills")
        run = wait_for(lambda: find_working_run(instance, after=0))
        for name, kill in (("the worker", kill_worker), ("everything, and a restart", kill_everything)):
            seconds = []
            for _ in range(ROUNDS):
                time.sleep(pauses.uniform(1, 4))  # At any point between two sweeps.
                started = time.monotonic()
                kill(instance)
                run = wait_for(lambda run=run: find_working_run(instance, after=run))
                seconds.append(time.monotonic() - started)
            yield Figure(f"Running again after `kill -9` of {name}, median", p50(seconds), "s", GOAL_SECONDS)
            yield Figure(f"Running again after `kill -9` of {name}, worst of {ROUNDS}", max(seconds), "s", GOAL_SECONDS)


def kill_worker(instance):
    psutil.Process(instance.pids()["worker"]).kill()


def kill_everything(instance):
    instance.kill()
    instance.start()


def find_working_run(instance, *, after):
    """The id of a later run whose command has printed something."""
    runs = [run["id"] for run in instance.get("/api/runs", limit=1)["results"] if run["id"] > after]
    return next((run for run in runs if instance.get(f"/api/runs/{run}/transcript")["results"]), None)
