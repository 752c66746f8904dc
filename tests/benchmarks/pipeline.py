"""Time to an agent's start, and tasks landed each second, over HTTP against the real processes."""

import time

from tests.benchmarks import Figure, p50, p95
from tests.fakes.model_server import FakeModelServer, call
from tests.repositories import Repository
from tests.system.instance import Instance

OWN_FILE = 'date +%s%N > "task-$MISSIONCONTROL_TASK_ID"'


def measure(folder):
    with Instance(folder / "instance") as instance:
        instance.start()
        repository, project = add_project(instance, folder, "latency", review="none")
        add_agents(instance, project, 1, runtime="command", command=OWN_FILE)
        delays = start_delays(instance, repository, project, 40)
        yield Figure("Task created to agent started in a worktree, p50", p50(delays), "ms", 140)
        yield Figure("Task created to agent started in a worktree, p95", p95(delays), "ms", 250)

        _, project = add_project(instance, folder, "commands", review="none")
        add_agents(instance, project, 8, runtime="command", command=OWN_FILE)
        yield Figure("100 tasks landed, 8 command agents", landing_rate(instance, project, 100), "a second", 5, True)

        with FakeModelServer() as model:
            model.respond(write_and_approve)
            instance.post("/api/providers", **model.provider())
            _, project = add_project(instance, folder, "built-in", check_command="test ! -e broken")
            add_agents(instance, project, 8)
            add_agents(instance, project, 4, role="reviewer")
            rate = landing_rate(instance, project, 100)
        yield Figure("100 tasks landed, 8 built-in agents, checks and review", rate, "a second", 3, True)


def add_project(instance, folder, name, files=None, **fields):
    repository = Repository.create(folder / name, files or {"README.md": "Hello\n"})
    project = instance.post("/api/projects", name=name, repo=str(repository.path), **fields)["id"]
    instance.wait_for(lambda: instance.get(f"/api/projects/{project}")["dry_run_status"] == "passed", timeout=300)
    return repository, project


def add_agents(instance, project, count, role="builder", **fields):
    for number in range(count):
        instance.post("/api/agents", name=f"{role} {project}.{number}", role=role, projects=[project], **fields)


def start_delays(instance, repository, project, count):
    """From before the request to the agent's own clock reading, one task at a time."""
    delays = []
    for number in range(count):
        sent = time.time_ns()
        task = instance.post("/api/tasks", project=project, title=f"Start {number}")["id"]
        instance.wait_for((repository.path / f"task-{task}").exists)
        wait_until_all_land(instance, project)
        delays.append((int(repository.read(f"task-{task}")) - sent) / 1e6)
    return delays


def landing_rate(instance, project, count):
    started = time.perf_counter()
    for number in range(count):
        instance.post("/api/tasks", project=project, title=f"Change {number}")
    wait_until_all_land(instance, project)
    seconds = time.perf_counter() - started
    assert len(instance.get("/api/tasks", project=project, status="done", limit=1000)["results"]) == count
    return count / seconds


def wait_until_all_land(instance, project, timeout=600):
    deadline = time.monotonic() + timeout
    while waiting := instance.get("/api/tasks", project=project, open=True, limit=1)["results"]:
        assert time.monotonic() < deadline, waiting
        time.sleep(0.2)


def write_and_approve(seen):
    if "verdict" in seen.tool_names:
        return call("verdict", approved=True)
    if seen.tool_results:
        return call("submit", summary="Wrote the file.")
    task = seen.last.split(":")[0].split()[-1]
    return call("write_file", path=f"task-{task}", content="Done.\n")
