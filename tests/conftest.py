"""Each pytest process has a data home of its own and, once a test asks for the database, its own servers."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import django
import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction

from missioncontrol.home import Home
from tests.environment import clean_environment

pytest_plugins = ["tests.fixtures", "tests.fakes.fixtures"]

TABLES_FILLED_BY_MIGRATE = {"django_migrations", "django_content_type", "auth_permission"}
SLOW_FOLDERS = ("tests/system/", "tests/browser/")


def isolate_django():
    if settings.configured:
        raise pytest.UsageError("Unset DJANGO_SETTINGS_MODULE: with it, the tests would empty your real database.")
    folder = Path(tempfile.mkdtemp(prefix="missioncontrol-tests-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    environment = clean_environment(folder)
    os.environ.clear()
    os.environ.update(environment, DJANGO_SETTINGS_MODULE="missioncontrol.settings")
    django.setup()
    # An xdist worker that inherited this would load the settings before it has a home of its own.
    del os.environ["DJANGO_SETTINGS_MODULE"]


isolate_django()


@pytest.fixture(scope="session")
def servers():
    """This process's PostgreSQL and Valkey."""
    from missioncontrol.launcher.servers import running_servers

    with running_servers(Home.current(), durable=False) as supervisor:
        yield supervisor


@pytest.fixture(scope="session")
def django_db_setup(servers, django_db_blocker):
    with django_db_blocker.unblock():
        call_command("migrate", verbosity=0)
        tables = set(connection.introspection.table_names()) - TABLES_FILLED_BY_MIGRATE
    yield sorted(tables)
    with django_db_blocker.unblock():
        connection.close()
        connection.close_pool()


@pytest.fixture
def _django_db_helper(django_db_setup, django_db_blocker):
    """Stands behind `db`, `transactional_db` and the `django_db` mark: commits are real, and tests start empty."""
    from missioncontrol.heartbeats import redis_client

    with django_db_blocker.unblock():
        # Foreign keys are checked at commit, so the order is free. TRUNCATE would take many times as long.
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(";".join(f'DELETE FROM "{table}"' for table in django_db_setup))
        redis_client().flushall()
        shutil.rmtree(settings.HOME.vault)  # Or its notes would come back.
        yield
        connection.close()


def pytest_collection_modifyitems(items):
    """The slow folders go first, so that no process is left with a long test when the others have finished."""
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW_FOLDERS))
