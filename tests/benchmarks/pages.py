"""The dashboard and its API with a long history, through a real instance and over HTTP."""

import httpx
import psycopg
from psycopg import sql

from tests.benchmarks import Figure, milliseconds, p50
from tests.repositories import Repository
from tests.system.instance import Instance

ROWS = 100_000
TIMES = 30
# Ninety days of work. The latest 400 tasks are unfinished or failed, as is one in fifty of the others.
WHEN = f"now() - ({ROWS} - n) * interval '90 days' / {ROWS}"
STATUS = f"""CASE WHEN n > {ROWS - 400} THEN (ARRAY['queued','queued','queued','in_review','blocked'])[n % 5 + 1]
    WHEN n % 50 = 0 THEN 'failed' ELSE 'done' END"""
ID = "1000000 + n"
COPIES = {
    "agents_budget": ("key = 'task'", {"id": ID}),
    "missions_task": (
        "true",
        {
            "id": ID,
            "budget_id": ID,
            "title": "'Tidy the module ' || md5(n::text)",
            "title_key": "md5(n::text)",
            "status": STATUS,
            "awaiting": f"CASE WHEN {STATUS} = 'in_review' THEN 'operator_review' ELSE '' END",
            "merge_id": "NULL",
            **dict.fromkeys(("created_at", "updated_at"), WHEN),
            "finished_at": f"CASE WHEN n <= {ROWS - 400} THEN {WHEN} END",
        },
    ),
    "agents_run": ("true", {"id": ID, "subject": f"'task:' || ({ID})", "cost_usd": "0.05", "created_at": WHEN}),
    "notifications_event": ("kind = 'task_completed'", {"id": ID, "task_id": ID, "created_at": WHEN}),
}


def fill_history(instance):
    """Multiply the rows of one task that has really landed."""
    with psycopg.connect(instance.home.database_url(), autocommit=True) as database:
        for table, (sample, changes) in COPIES.items():
            stored = (
                "SELECT column_name FROM information_schema.columns WHERE table_name = %s AND is_generated = 'NEVER'"
            )
            names = [name for (name,) in database.execute(stored, [table])]
            columns = ", ".join(sql.Identifier(name).as_string() for name in names)
            values = ", ".join(changes.get(name, f"sample.{name}") for name in names)
            database.execute(
                f"INSERT INTO {table} ({columns}) SELECT {values} "
                f"FROM (SELECT * FROM {table} WHERE {sample} LIMIT 1) AS sample, generate_series(1, {ROWS}) AS n"
            )
        database.execute("VACUUM ANALYZE")


def land_one_task(instance, folder):
    repository = Repository.create(folder / "repo", {"README.md": "Hello\n"})
    project = instance.post(
        "/api/projects", name="shop", repo=str(repository.path), review="none", check_command="true"
    )
    command = "seq 10000 | sed 's/.*/value_& = compute(&)/' > values.py"
    instance.post("/api/agents", name="Ada", runtime="command", command=command, projects=[project["id"]])
    task = instance.post("/api/tasks", project=project["id"], title="Add the values")["id"]
    instance.wait_for(lambda: instance.get(f"/api/tasks/{task}")["status"] == "done")
    instance.post("/api/stop")
    return instance.get(f"/api/tasks/{task}")


def measure(folder):
    with Instance(folder / "instance") as instance:
        task = land_one_task(instance.start(), folder)
        fill_history(instance)
        browser = httpx.Client(base_url=instance.url, trust_env=False, timeout=60)
        browser.get(instance.post("/api/login-links")["url"])
        run = instance.get("/api/runs", task=task["id"])["results"][0]["id"]
        pages = ["/", "/inbox", "/inbox?kind=failed", "/recap", "/recap?hours=168", "/tasks", "/tasks?view=list"]
        pages += ["/tasks?view=list&before=1000100", "/tasks?status=stuck", "/tasks?q=c4ca4238", "/tasks/new"]
        pages += [f"/tasks/{task['id']}", f"/runs/{run}", "/activity"]
        for client, path, goal in [
            (instance.api, "/api/overview", 10),
            (instance.api, "/api/tasks?limit=50", 25),
            *((browser, path, 50) for path in pages),
        ]:
            yield Figure(f"`GET {path}` at {ROWS:,} tasks and runs, p50", time_get(client, path), "ms", goal)
        diff = f"/tasks/{task['id']}/diff?commit={task['work_commit']}"
        yield Figure("The first piece of a 10,000-line diff, p50", time_get(browser, diff), "ms")


def time_get(client, path):
    return p50(milliseconds(lambda: client.get(path).raise_for_status(), TIMES))
