import json
import subprocess
import sys
from pathlib import Path

import psycopg

from missioncontrol.launcher.servers import running_servers
from tests.fakes.model_server import call
from tests.missions.crashing import HANGS_AT_FIRST
from tests.repositories import write_files
from tests.system.instance import Instance, wait_for

MIGRATION = "from django.db import migrations\nclass Migration(migrations.Migration):\n    {}\n"
# A later version, whose first migration destroys data and whose second fails.
NEXT_VERSION = {
    "next_settings.py": "from missioncontrol.settings import *\nINSTALLED_APPS += ['later']\n",
    "later/__init__.py": "",
    "later/migrations/__init__.py": "",
    "later/migrations/0001.py": MIGRATION.format("operations = [migrations.RunSQL('DELETE FROM agents_policy')]"),
    "later/migrations/0002.py": MIGRATION.format(
        "dependencies = [('later', '0001')]; operations = [migrations.RunSQL('SELECT 1 / 0')]"
    ),
}


def wait_until(instance, task, status):
    wait_for(lambda: instance.get(f"/api/tasks/{task}")["status"] == status)


def test_a_backup_of_a_busy_instance_restores_into_an_empty_home_and_the_work_goes_on(
    instance, repository, model_server, tmp_path
):
    post = instance.post
    project = post("/api/projects", name="shop", repo=str(repository.path), review="human")["id"]
    script = post("/api/agents", name="Script", runtime="command", command=HANGS_AT_FIRST, projects=[project])["id"]
    provider = post("/api/providers", **model_server.provider())["id"]
    model = post("/api/agents", name="Model", provider=provider, model="fake-model", projects=[project])["id"]
    model_server.script(call("write_file", path="unmerged.txt", content="Kept\n"), call("submit", summary="Done."))
    unmerged = post("/api/tasks", project=project, title="Write a file", assignee=model)["id"]
    running = post("/api/tasks", project=project, title="Hang", assignee=script)["id"]
    (instance.home.vault / "Note.md").write_text("Tabs, never spaces.\n")
    wait_until(instance, unmerged, "in_review")
    run = instance.get("/api/runs", task=running)["results"][0]["id"]
    wait_for(lambda: instance.get(f"/api/runs/{run}/transcript")["results"])

    backup = json.loads(instance.cli("backup", "--json").stdout)["file"]
    assert "Stop it before you restore" in instance.cli("restore", backup, "--replace", check=False).stderr
    instance.stop()

    with Instance(tmp_path / "new machine") as restored:
        restored.cli("restore", backup)
        restored.api.headers["Authorization"] = instance.api.headers["Authorization"]
        restored.start()
        wait_until(restored, running, "in_review")
        assert "I am nearly done" in restored.cli("case", "show", 1).stdout
        assert "is acknowledged" in restored.cli("case", "acknowledge", 1).stdout
        # The provider's key is still readable, and the work from before is still there to add to.
        model_server.script(call("shell", command="echo More >> unmerged.txt"), call("submit", summary="Added."))
        restored.post(f"/api/tasks/{unmerged}/reject", note="Add more.")
        wait_until(restored, unmerged, "in_review")
        restored.post(f"/api/tasks/{unmerged}/approve")
        wait_until(restored, unmerged, "done")

        assert repository.read("unmerged.txt") == "Kept\nMore\n"
        assert "Tabs, never spaces." in (restored.home.vault / "Note.md").read_text()
        story = restored.cli("why", repository.tip()).stdout
        assert story.index("attempt 1") < story.index("Add more.") < story.index("landed as")


def test_when_a_migration_fails_the_backup_taken_first_restores(new_instance):
    def release(settings):
        path = f"{new_instance.folder}:{Path(__file__).parents[2]}"
        environment = new_instance.environment | {"DJANGO_SETTINGS_MODULE": settings, "PYTHONPATH": path}
        command = [sys.executable, "-m", "django", "release"]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    def execute(sql):
        with psycopg.connect(home.database_url()) as database:
            return database.execute(sql).fetchall()

    home = new_instance.home
    write_files(new_instance.folder, NEXT_VERSION)
    with running_servers(home, durable=False):
        assert release("missioncontrol.settings").returncode == 0
        assert not list(home.backups.iterdir())
        execute("""INSERT INTO agents_policy (name, "values") VALUES ('precious', '{}') RETURNING name""")

        failure = release("next_settings")

        assert execute("SELECT name FROM agents_policy") == []
    (backup,) = home.backups.iterdir()
    assert failure.returncode == 1
    assert f"missioncontrol restore --replace '{backup}'`. The cause: division by zero" in failure.stderr

    kept = json.loads(new_instance.cli("restore", backup, "--replace", "--json").stdout)["replaced"]

    assert Path(kept, "database/PG_VERSION").exists()
    with running_servers(home, durable=False):
        assert execute("SELECT name FROM agents_policy") == [("precious",)]
        assert execute("SELECT name FROM django_migrations WHERE app = 'later'") == []
