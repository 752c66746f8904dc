"""The API and the dashboard with a long history, through a real instance and over HTTP."""

from tests.benchmarks import Figure, time_get
from tests.benchmarks._history import ID, multiply
from tests.benchmarks.pipeline import add_agents, add_project, landing_rate
from tests.system.instance import Instance

API = {
    "/api/overview": 10,
    "/api/tasks?limit=50": 25,
    "/api/tasks?limit=50&q=tidy": 25,  # In every title.
    "/api/tasks?limit=50&q=c4ca4238": 25,  # In the oldest title alone.
}
PAGES = ["/", "/inbox", "/inbox?kind=failed", "/recap", "/recap?hours=168", "/tasks", "/tasks?view=list"]
PAGES += ["/tasks?view=list&before=1000100", "/tasks?status=stuck", "/tasks?q=c4ca4238", "/tasks/new"]
PAGES += ["/tasks/1", "/runs/1", "/activity"]
PAGES += ["/welcome", "/missions", "/missions/1", "/team", "/agents/1", "/agents/1?tab=runs", "/agents/1/edit"]
PAGES += ["/projects", "/projects/1", "/projects/1/edit", "/costs", "/costs?days=90", "/vault", "/routines"]
PAGES += ["/artifacts", "/search?q=tidy+module", "/search?q=c4ca4238", "/search?q=nowhere", "/settings"]
PAGES += ["/settings/policies/execution_limits"]


def measure(folder):
    for rows, pages in ((5_000, []), (100_000, PAGES)):
        with Instance(folder / f"instance {rows}") as instance, instance.start().browser() as browser:
            fill_history(instance, folder, rows)
            goals = [(instance.api, *entry) for entry in API.items()] + [(browser, path, 50) for path in pages]
            for client, path, goal in goals:
                yield Figure(f"`GET {path}` at {rows:,} tasks and runs, p50", time_get(client, path), "ms", goal)
            for days in (7, 365):
                path = f"/api/scorecards?days={days}"
                landed = instance.get("/api/scorecards", days=days)["results"][0]["landed"]
                yield Figure(f"`GET {path}`, {landed:,} of {rows:,} tasks, p50", time_get(instance.api, path, 5), "ms")
            if pages:
                yield from measure_chat(instance, browser)


def measure_chat(instance, browser, count=5_000):
    chat = instance.post("/api/conversations", kind="channel")["id"]
    text = "The export builds **every invoice** in memory.\n\n```python\nyield from invoices.iterator()\n```\n" * 3
    message = instance.post(f"/api/conversations/{chat}/messages", text=text)["id"]
    multiply(instance, {"chat_message": ("true", {"id": ID})}, count)
    earlier = f"/conversations/{chat}/earlier?before=1000100"
    for path in ("/chat", f"/conversations/{chat}", earlier, f"/messages/{message}"):
        yield Figure(f"`GET {path}` at {count:,} messages, p50", time_get(browser, path), "ms", 50)


def fill_history(instance, folder, rows):
    _, project = add_project(instance, folder, f"shop-{rows}", review="none", check_command="true")
    add_agents(instance, project, 1, runtime="command", command="seq 10000 > values.txt")
    landing_rate(instance, project, 1)
    instance.post("/api/stop")
    instance.post("/api/missions", project=1, title="Tidy up", steps=[f"Step {number}" for number in range(10)])
    multiply(instance, describe_history(rows), rows)


def describe_history(rows):
    """Ninety days of work. The latest 400 tasks are unfinished, and one in fifty of the others has failed."""
    when = f"now() - ({rows} - n) * interval '90 days' / {rows}"
    status = f"""CASE WHEN n > {rows - 400} THEN (ARRAY['queued','queued','queued','in_review','blocked'])[n % 5 + 1]
        WHEN n % 50 = 0 THEN 'failed' ELSE 'done' END"""
    task = {
        "id": ID,
        "budget_id": ID,
        "title": "'Tidy the module ' || md5(n::text)",
        "title_key": "md5(n::text)",
        "status": status,
        "awaiting": f"CASE WHEN {status} = 'in_review' THEN 'operator_review' ELSE '' END",
        "merge_id": "NULL",
        **dict.fromkeys(("created_at", "updated_at"), when),
        "finished_at": f"CASE WHEN n <= {rows - 400} THEN {when} END",
    }
    return {
        "agents_budget": ("key = 'task'", {"id": ID}),
        "missions_task": ("true", task),
        "agents_run": ("true", {"id": ID, "subject": f"'task:' || ({ID})", "cost_usd": "0.05", "created_at": when}),
        "missions_attempt": ("true", dict.fromkeys(("id", "task_id", "run_id"), ID)),
        "notifications_event": ("kind = 'task_completed'", {"id": ID, "task_id": ID, "created_at": when}),
    }
