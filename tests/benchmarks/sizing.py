"""What a task, a model call and a waiting run cost, for estimating the size of a deployment."""

import time
from collections import Counter
from contextlib import suppress

import psutil

from tests.benchmarks import Figure
from tests.benchmarks.footprint import count_connections
from tests.benchmarks.pipeline import add_agents, write_and_approve
from tests.benchmarks.scale import add_tasks, land
from tests.fakes.model_server import FakeModelServer, call, hang
from tests.repositories import Repository
from tests.system.instance import Instance

TASKS, FURTHER_CALLS, RUNS, SERVED_RUNS = 16, 10, 40, 4


def measure(folder):
    with Instance(folder / "instance") as instance, FakeModelServer() as model:
        instance.start()
        instance.post("/api/providers", **model.provider())
        instance.patch("/api/policies/execution_limits", max_concurrent_runs=RUNS, max_daily_usd=1000)
        project = add_remote_project(instance, folder, "landing", check_command="true")
        add_agents(instance, project, 1, role="reviewer", max_concurrent_runs=RUNS)
        model.respond(write_and_approve)
        _, plain = (cpu_per_task(instance, project) for _ in range(2))  # The first round makes the worktrees.
        model.respond(dawdle)
        longer = cpu_per_task(instance, project)
        for part, seconds in plain.items():
            yield Figure(f"CPU for a landed task of 3 model calls: {part}", seconds, "s")
        for part in ("worker", "PostgreSQL"):
            yield Figure(f"CPU for a further model call: {part}", (longer[part] - plain[part]) / FURTHER_CALLS, "s")

    sleep = call("shell", command="sleep 987")
    for name, runs, step, services in (
        ("that waits for its model", RUNS, hang(), []),
        ("in a shell command", RUNS, sleep, []),
        ("in a shell command with PostgreSQL and Redis", SERVED_RUNS, sleep, ["postgresql", "redis"]),
    ):
        yield from measure_waiting(folder / name, name, runs, step, services)


def add_remote_project(instance, folder, name, **fields):
    Repository.create(folder / name, {"README.md": "Hello\n"}).git("clone", "--quiet", "--bare", ".", "../remote.git")
    project = instance.post("/api/projects", name=name, repo=f"file://{folder}/remote.git", **fields)["id"]
    instance.wait_for(lambda: instance.get(f"/api/projects/{project}")["dry_run_status"] == "passed")
    add_agents(instance, project, 1, max_concurrent_runs=RUNS)
    return project


def dawdle(seen):
    if "verdict" not in seen.tool_names and 0 < len(seen.turns) // 2 <= FURTHER_CALLS:
        return call("glob", pattern=f"{len(seen.turns)}*")
    return write_and_approve(seen)


def cpu_per_task(instance, project):
    before = cpu_by_part(instance)
    land(instance, project, TASKS)
    return {part: (seconds - before[part]) / TASKS for part, seconds in cpu_by_part(instance).items()}


def cpu_by_part(instance):
    worker, postgres, valkey = (psutil.Process(instance.pids()[name]) for name in ("worker", "postgres", "valkey"))
    return {
        "worker": sum(worker.cpu_times()[:2]),
        "git": sum(worker.cpu_times()[2:4]),
        "PostgreSQL": sum(sum(process.cpu_times()[:4]) for process in [postgres, *postgres.children()]),
        "Valkey": sum(valkey.cpu_times()[:2]),
    }


def measure_waiting(folder, name, runs, step, services):
    """What each of `runs` adds to an instance that has one such run already."""
    with Instance(folder / "instance") as instance, FakeModelServer() as model:
        instance.start()
        instance.post("/api/providers", **model.provider())
        instance.patch("/api/policies/execution_limits", max_concurrent_runs=runs, max_daily_usd=1000)
        model.respond(lambda _: step)
        project = add_remote_project(instance, folder, "waiting", services=services)
        held = []
        for added, total in ((1, 1), (runs - 1, runs)):
            add_tasks(instance, project, added)
            instance.wait_for(lambda total=total: len(model.requests) == total, timeout=300)
            instance.wait_for(lambda total=total: count_sleepers(instance) == total * len(step.calls), timeout=300)
            time.sleep(0.5)
            held.append(count_held(instance))
        for unit in held[1]:
            yield Figure(f"A run {name}", (held[1][unit] - held[0][unit]) / (runs - 1), unit)
        yield Figure(f"{runs} such runs", count_connections(instance), "connections")


def count_sleepers(instance):
    sleepers = 0
    for process in instance.processes():
        with suppress(psutil.NoSuchProcess):
            sleepers += process.cmdline() == ["sleep", "987"]
    return sleepers


def count_held(instance):
    worker = psutil.Process(instance.pids()["worker"])
    held = Counter(threads=worker.num_threads(), descriptors=worker.num_fds())
    for process in [worker, *worker.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            held.update(processes=1, MB=process.memory_full_info().pss / 1e6)
    return held
