"""Light, steady, mixed work for SOAK_MINUTES (30), and what has grown between an early and a late window."""

import itertools
import os
import sys
import time
from collections import Counter
from contextlib import suppress

import psutil

from tests.benchmarks import Figure, p50
from tests.benchmarks.chat import exchange, open_socket
from tests.benchmarks.footprint import MIB, count_connections
from tests.benchmarks.pipeline import add_agents, add_project, wait_until_all_land
from tests.fakes.model_server import FakeModelServer, call, say
from tests.system.instance import Instance

SECONDS = float(os.environ.get("SOAK_MINUTES", "30")) * 60
ROUND_SECONDS = 10
PAGES = ["/", "/inbox", "/recap", "/tasks", "/tasks?view=list", "/activity"]
# Name: unit, and the most that it may grow. The allowances cover the jitter of pools and allocators.
LIMITED = {
    "memory of the Python processes and Valkey": ("MiB", 5),
    "PostgreSQL's private memory for each connection": ("MiB", 1),
    "database connections": ("", 2),
    "processes other than PostgreSQL's": ("", 0),
    "threads": ("", 4),
    "open files and sockets": ("", 8),
    "disk, apart from records": ("MiB", 0.1),
}
RECORDS = ["tables and indexes", "git history", "write-ahead log", "logs and backups"]


def measure(folder):
    (scratch := folder / "instance" / "tmp").mkdir(parents=True)
    with Instance(folder / "instance", TMPDIR=str(scratch)) as instance, FakeModelServer() as model:
        instance.start()
        model.respond(answer)
        instance.post("/api/providers", **model.provider())
        instance.patch("/api/policies/execution_limits", max_daily_usd=1000, max_monthly_usd=1000)
        work, parts, samples, started = do_rounds(instance, folder), instance.pids(), [], time.monotonic()
        while (elapsed := time.monotonic() - started) < SECONDS:
            next(work)
            time.sleep(max(1, started + elapsed + ROUND_SECONDS - time.monotonic()))
            samples.append(take_sample(instance))
            if len(samples) % 6 == 0:
                print(f"After {elapsed:.0f} s: {dict(samples[-1])}", file=sys.stderr)
        assert instance.pids() == parts, f"A process was restarted.\n{instance.logs()}"
        yield from compare(samples)


def do_rounds(instance, folder):
    """Each round lands a command's task and a model's reviewed task, exchanges a message and views some pages."""
    _, commands = add_project(instance, folder, "commands", review="none")
    add_agents(instance, commands, 2, runtime="command", command="date +%s%N > changed")
    _, built_in = add_project(instance, folder, "built-in", check_command="test -s README.md")
    add_agents(instance, built_in, 2)
    add_agents(instance, built_in, 1, role="reviewer")
    talker = instance.post("/api/agents", name="Talker", role="reviewer", projects=[built_in])["id"]
    with instance.browser() as browser:
        for number in itertools.count():
            tasks = {
                project: instance.post("/api/tasks", project=project, title=f"Change {number}")["id"]
                for project in (commands, built_in)
            }
            if number % 10 == 0:
                conversation = instance.post("/api/conversations", agent=talker, project=built_in)["id"]
            with open_socket(instance, conversation) as socket:
                exchange(socket)
            for project, task in tasks.items():
                wait_until_all_land(instance, project)
                assert instance.get(f"/api/tasks/{task}")["status"] == "done"
                browser.get(f"/tasks/{task}").raise_for_status()
            browser.get(PAGES[number % len(PAGES)]).raise_for_status()
            yield


def answer(seen):
    """The same file each time, so that worktrees have no reason to grow."""
    if "verdict" in seen.tool_names:
        return call("verdict", approved=True)
    if "submit" not in seen.tool_names:
        return say("Yes, and all is well.")
    if seen.tool_results:
        return call("submit", summary="Wrote the file.")
    return call("write_file", path="changed", content=f"{time.time_ns()}\n")


def take_sample(instance):
    sample, backends = Counter(), []
    for process in instance.processes():
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            private = (memory.rss - memory.shared) / MIB  # Unlike PSS, not moved by what else the machine runs.
            if process.name() == "postgres":
                backends += [private] if "[local]" in " ".join(process.cmdline()) else []
                continue
            sample["memory of the Python processes and Valkey"] += private
            sample["processes other than PostgreSQL's"] += 1
            sample["threads"] += process.num_threads()
            sample["open files and sockets"] += process.num_fds()
    sample["PostgreSQL's private memory for each connection"] = p50(backends)
    sample["database connections"] = count_connections(instance)
    for folder, _, names in os.walk(instance.folder):
        for name in names:
            with suppress(FileNotFoundError):
                path = f"{folder}/{name}"
                sample[classify(path.removeprefix(str(instance.home.path)))] += os.lstat(path).st_size / MIB
    return sample


def classify(path):
    if path.startswith("/database/"):
        return "write-ahead log" if "/pg_wal/" in path else "tables and indexes"
    if path.startswith(("/logs/", "/backups/")):
        return "logs and backups"
    return "git history" if "/objects/" in path else "disk, apart from records"


def compare(samples):
    """The first sixth is warm-up. The second is compared with the last, by their medians."""
    sixth = len(samples) // 6
    windows = samples[sixth : 2 * sixth], samples[-sixth:]
    tasks = 2 * (len(samples) - 2 * sixth)
    yield Figure(f"Soak: tasks landed in {SECONDS / 60:g} minutes", 2 * len(samples), "tasks")
    for name in [*LIMITED, *RECORDS]:
        early, late = (p50([sample[name] for sample in window]) for window in windows)
        if name in LIMITED:
            yield Figure(f"Soak: growth of {name}, from {early:,.4g}", late - early, *LIMITED[name])
        else:
            yield Figure(f"Soak: kept by design, {name}", (late - early) * 1024 / tasks, "KiB a task")
