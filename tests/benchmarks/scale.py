"""Big cases, each beside a small one. Neither time nor memory may grow faster than the work."""

import html
import re
import time
from functools import partial
from itertools import count

from tests.benchmarks import Figure, milliseconds, p50, time_get
from tests.benchmarks._history import ID, multiply
from tests.benchmarks.chat import first_token_waits
from tests.benchmarks.footprint import cpu_seconds, idle_cpu, pss
from tests.benchmarks.pipeline import OWN_FILE, add_agents, add_project, landing_rate, start_delays, wait_until_all_land
from tests.fakes.model_server import FakeModelServer, say
from tests.system.instance import Instance

numbers = count()


def measure(folder):
    with Instance(folder / "instance") as instance, FakeModelServer() as model:
        instance.start()
        instance.post("/api/providers", **model.provider())
        instance.patch("/api/policies/execution_limits", max_concurrent_runs=101)
        model.respond(lambda seen: say("Yes, at once."))
        for case, noun, small, big, growth in CASES:
            before, after = (list(case(instance, folder, size)) for size in (small, big))
            for base, (name, value, unit) in zip(before, after, strict=True):
                label = f"{big:,} {noun}: {name} ({Figure(*base).result} with {small:,})"
                yield Figure(label, value, unit, round(base[1] * growth, 1))


def with_diff(instance, folder, lines):
    _, project = add_project(instance, folder, f"diff-{lines}", review="none")
    add_agents(instance, project, 1, runtime="command", command=f"seq {lines} | sed 's/.*/v_& = f(&)/' > values.py")
    yield "creating the task to its landing", 1000 / landing_rate(instance, project, 1), "ms"
    (task,) = instance.get("/api/tasks", project=project)["results"]
    yield "the diff over the API", time_get(instance.api, f"/api/tasks/{task['id']}/diff", 5), "ms"
    with instance.browser() as browser:
        first = f"/tasks/{task['id']}/diff?commit={task['work_commit']}"
        yield "its first piece on the dashboard", time_get(browser, first, 5), "ms"
        yield "all its pieces", milliseconds(partial(read_whole_diff, browser, first, f"v_{lines}"), 1)[0], "ms"


def read_whole_diff(browser, path, last_word):
    while last_word not in (text := browser.get(path).raise_for_status().text):
        path = html.unescape(re.findall(r'hx-get="([^"]+)"', text)[-1])


def with_messages(instance, folder, messages):
    agent = instance.post("/api/agents", name=f"Talker {messages}")["id"]
    chat = instance.post("/api/conversations", agent=agent)["id"]
    first_token_waits(instance, chat, 4)
    # Below zero, so that they come before every new message and leave room for the next conversation's.
    changes = {"id": f"-({messages} + n)", "key": "''", "text": "repeat(md5(n::text) || ' ', 8)"}
    multiply(instance, {"chat_message": (f"conversation_id = {chat}", changes)}, messages)
    yield "sending one to the first token", p50(first_token_waits(instance, chat, 10)), "ms"
    with instance.browser() as browser:
        yield "the conversation's page", time_get(browser, f"/conversations/{chat}", 10), "ms"


def with_files(instance, folder, files):
    tree = {f"package_{number // 100}/module_{number}.py": f"VALUE = {number}\n" for number in range(files)}
    repository, project = add_project(instance, folder, f"files-{files}", tree, review="none", check_command="true")
    add_agents(instance, project, 1, runtime="command", command=OWN_FILE)
    yield "the first task, created to landed", 1000 / landing_rate(instance, project, 1), "ms"
    yield "a later task, created to started", p50(start_delays(instance, repository, project, 3)), "ms"
    yield "a later task, created to landed", 1000 / land(instance, project, 1), "ms"


def with_runs(instance, folder, runs):
    """Each run waits until all of them are running."""
    _, project = add_project(instance, folder, f"runs-{runs}", review="none")
    command = f"{OWN_FILE}; mkfifo ~/go; touch ~/waiting; cat ~/go"
    add_agents(instance, project, 1, runtime="command", command=command, max_concurrent_runs=runs)
    clone, memory, started = instance.home.projects / str(project), pss(instance), time.perf_counter()
    add_tasks(instance, project, runs)
    instance.wait_for(lambda: len(list(clone.glob("slots/*/home/waiting"))) == runs, timeout=300)
    yield "until all are running", time.perf_counter() - started, "s"
    yield "memory that they add", pss(instance) - memory, "MiB"
    started = time.perf_counter()
    for pipe in clone.glob("slots/*/home/go"):
        pipe.write_text("")
    wait_until_all_land(instance, project)
    yield "from their end until all have landed", time.perf_counter() - started, "s"
    assert len(instance.get("/api/tasks", project=project, status="done", limit=1000)["results"]) == runs


def with_queue(instance, folder, tasks):
    """The queue waits for an agent that is busy, while another project works."""
    _, waiting = add_project(instance, folder, f"queue-{tasks}", review="none")
    add_agents(instance, waiting, 1, runtime="command", command="sleep 900")
    *_, sample = add_tasks(instance, waiting, 2)
    own = {"id": f"{ID} + {tasks}"}
    copy = own | {"budget_id": own["id"], "title_key": "md5(n::text)", "why_waiting": "''"}
    multiply(instance, {"agents_budget": ("key = 'task'", own), "missions_task": (f"id = {sample}", copy)}, tasks)
    instance.wait_for(lambda: instance.get("/api/tasks", project=waiting, limit=1)["results"][0]["why_waiting"], 300)
    yield "CPU while they wait", idle_cpu(instance, 9), "% of a core"
    yield "adding one", p50(milliseconds(partial(add_tasks, instance, waiting, 1), 20)), "ms"

    repository, project = add_project(instance, folder, f"beside-{tasks}", review="none")
    add_agents(instance, project, 4, runtime="command", command=OWN_FILE)
    yield "another project's task, created to started", p50(start_delays(instance, repository, project, 7)), "ms"
    before = cpu_seconds(instance)
    land(instance, project, 20)
    yield "CPU for each such task", (cpu_seconds(instance) - before) * 1000 / 20, "ms"


# The last number is how many times the small case's figures the big one may take. Where the work is the same in
# both, that is 2, which leaves room for noise.
CASES = [
    (with_diff, "lines of diff", 1_000, 10_000, 10),
    (with_messages, "messages", 50, 5_000, 2),
    (with_files, "files", 5_000, 50_000, 10),
    (with_runs, "concurrent runs", 10, 100, 10),
    (with_queue, "queued tasks", 100, 10_000, 2),
]


def add_tasks(instance, project, tasks):
    return [instance.post("/api/tasks", project=project, title=f"Task {next(numbers)}")["id"] for _ in range(tasks)]


def land(instance, project, tasks):
    """Tasks a second."""
    started = time.perf_counter()
    added = add_tasks(instance, project, tasks)
    wait_until_all_land(instance, project)
    rate = tasks / (time.perf_counter() - started)
    assert all(instance.get(f"/api/tasks/{task}")["status"] == "done" for task in added)
    return rate
