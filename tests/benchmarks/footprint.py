"""What an instance costs before it does any work: the time to start, and memory and CPU while idle."""

import time

import psycopg

from tests.benchmarks import Figure, p50
from tests.benchmarks.pipeline import OWN_FILE, add_agents, add_project, wait_until_all_land, write_and_approve
from tests.fakes.model_server import FakeModelServer
from tests.system.instance import Instance

MIB = 2**20


def measure(folder):
    with Instance(folder / "instance") as instance, FakeModelServer() as model:
        yield Figure("First start, after installing", seconds_to_healthy(instance), "s", 6)
        yield Figure(
            "Warm start to healthy, median of 3", p50([seconds_to_healthy(instance) for _ in range(3)]), "s", 3
        )

        instance.post("/api/providers", **model.provider())
        _, project = add_project(instance, folder, "idle", check_command="true")
        add_agents(instance, project, 4, runtime="command", command=OWN_FILE)
        add_agents(instance, project, 6, role="reviewer")
        time.sleep(5)
        yield Figure("Idle CPU, all processes", idle_cpu(instance, 30), "% of a core", 1.5)
        yield Figure("Idle memory (PSS), all processes, 10 agents, before any run", pss(instance), "MiB", 350)

        model.respond(write_and_approve)
        for number in range(20):
            instance.post("/api/tasks", project=project, title=f"Change {number}")
        wait_until_all_land(instance, project)
        yield Figure("The same, straight after 20 tasks with checks and a model's review", pss(instance), "MiB")


def seconds_to_healthy(instance):
    instance.stop()
    started = time.perf_counter()
    instance.launch()
    instance.wait_for(instance.is_healthy)
    return time.perf_counter() - started


def pss(instance):
    return sum(process.memory_full_info().pss for process in instance.processes()) / MIB


def count_connections(instance):
    others = "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'"
    with psycopg.connect(instance.home.database_url()) as database:
        return database.execute(others).fetchone()[0]


def idle_cpu(instance, seconds):
    before, started = cpu_seconds(instance), time.perf_counter()
    time.sleep(seconds)
    return 100 * (cpu_seconds(instance) - before) / (time.perf_counter() - started)


def cpu_seconds(instance):
    """User and system time of every process, and of those that have ended."""
    return sum(sum(process.cpu_times()[:4]) for process in instance.processes())
