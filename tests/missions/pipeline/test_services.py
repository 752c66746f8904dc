import sys
from pathlib import Path

import pytest

from missions.models import Check, Task
from missions.pipeline.workspace import clone_of
from tests.factories import fresh, make_agent, make_project, make_provider, make_task
from tests.fakes.model_server import call
from tests.repositories import Repository

SHOP = {
    "settings.py": """
import os
from psycopg.conninfo import conninfo_to_dict
address = conninfo_to_dict(os.environ["DATABASE_URL"])
address["name"] = address.pop("dbname")
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", **{k.upper(): v for k, v in address.items()}}}
INSTALLED_APPS = ["shop"]
SECRET_KEY = "test"
""",
    "shop/__init__.py": "",
    "shop/models.py": """
from django.db import models
class Order(models.Model):
    details = models.JSONField()
""",
    "shop/tests.py": """
from django.test import TestCase
from shop.models import Order
class Orders(TestCase):
    def test_containment_which_sqlite_lacks(self):
        Order.objects.create(details={"gift": True, "size": 3})
        self.assertEqual(Order.objects.filter(details__contains={"gift": True}).count(), 1)
""",
}
# Both authors must have made the same table before either goes on.
AUTHOR = """
psql -v ON_ERROR_STOP=1 -c 'CREATE TABLE only_one ()' && touch "$HOME/ready" &&
until test -e "$HOME/go"; do sleep 0.1; done && touch "task-$MISSIONCONTROL_TASK_ID"
"""
BROKEN = {"name": "search", "command": "sh serve.sh", "ready": "false"}


def test_a_django_project_that_needs_postgresql_lands_tasks_in_parallel(workers, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin")
    repository = Repository.create(tmp_path / "shop", SHOP)
    check = "python -m django test --settings settings shop"
    project = make_project(repository, services=["postgresql"], check_command=check)
    make_agent(project, command=AUTHOR, max_concurrent_runs=2)
    tasks = [make_task(project), make_task(project)]
    slots = clone_of(project).folder / "slots"

    workers.until(lambda: len(list(slots.glob("*/home/ready"))) == 2, timeout=120)
    for home in slots.glob("*/home"):
        (home / "go").touch()
    workers.drain(timeout=180)

    assert [(fresh(task).status, fresh(task).failures) for task in tasks] == [("done", 0)] * 2
    assert all("Ran 1 test" in check.output for check in Check.objects.all())
    assert set(repository.git("ls-files").split()) == {*SHOP, *(f"task-{task.pk}" for task in tasks)}
    assert list(slots.glob("*/services")) == []


def test_the_built_in_shell_keeps_its_data_and_the_check_starts_empty(workers, repository, model_server):
    redis = 'redis-cli --no-auth-warning -u "$REDIS_URL"'
    fields = {"check_command": f'test "$({redis} dbsize)" = 0', "secrets": {"REDIS_URL": "redis://production"}}
    project = make_project(repository, services=["redis"], **fields)
    make_agent(project, provider=make_provider(model_server), model="fake-model")
    model_server.script(
        call("shell", command=f"{redis} set colour teal"),
        call("shell", command=f"{redis} get colour > colour"),
        call("submit", summary="Done."),
    )
    make_task(project)

    workers.drain()

    assert repository.read("colour") == "teal\n"


@pytest.mark.parametrize("check", ["", "true"])
def test_the_dry_run_reports_a_service_that_fails_and_no_agent_starts(workers, repository, check):
    repository.commit({"serve.sh": "echo The index is missing; exit 4"})
    project = make_project(repository, services=[BROKEN], check_command=check, dry_run=True)
    make_agent(project, command="touch started")
    task = make_task(project)

    workers.drain()

    for report in (fresh(project).dry_run.report, fresh(task).why_waiting):
        assert "The service search ended with status 4" in report
        assert "The index is missing" in report
    assert fresh(task).status == Task.Status.BLOCKED


def test_an_author_who_breaks_a_service_is_told_and_can_repair_it_under_the_operators_eyes(workers, repository):
    serve = 'touch "$HOME/up"; sleep 600\n'
    repository.commit({"serve.sh": serve})
    project = make_project(repository, services=[BROKEN | {"ready": 'test -e "$HOME/up"'}], check_command="true")
    repair = f"grep -q 'The service search ended' && echo '{serve}# Repaired' > serve.sh"
    make_agent(project, command=f'if [ "$MISSIONCONTROL_ATTEMPT" = 1 ]; then echo exit > serve.sh; else {repair}; fi')
    task = make_task(project)

    workers.drain()

    assert (fresh(task).awaiting, fresh(task).protected_changes) == ("operator_review", ["serve.sh"])


@pytest.mark.parametrize(
    ("services", "cause"),
    [
        ("postgresql", "Give a list"),
        (["mysql"], "name a built-in service"),
        (["redis", "redis"], "a name of its own"),
        ([{"name": "web", "command": "serve"}], "`ready` command"),
        ([{"name": "../up", "command": "serve", "ready": "true"}], "name: "),
        ([{"name": "redis", "variables": {"A=B": ""}}], "name of a variable"),
    ],
)
def test_a_service_that_makes_no_sense_is_refused(api, repository, services, cause):
    response = api.send("post", "/api/projects", name="shop", repo=str(repository.path), services=services)

    assert response.status_code == 400
    assert cause in response.json()["fields"]["services"]
