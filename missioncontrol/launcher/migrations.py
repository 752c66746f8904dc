"""Whether `release` has anything to do, found out without the second that setting up Django takes."""

from importlib.util import find_spec
from pathlib import Path

import psycopg
from django.core.exceptions import ImproperlyConfigured

from missioncontrol.home import Home
from missioncontrol.launcher.supervisor import LaunchFailed


def has_pending_migrations(home: Home) -> bool:
    written = _find_migrations()
    try:
        with psycopg.connect(home.database_url()) as database:
            applied = set(database.execute("SELECT app, name FROM django_migrations"))
    except psycopg.errors.UndefinedTable:
        return True
    return not written <= applied


def _find_migrations() -> set[tuple[str, str]]:
    try:
        from missioncontrol.settings import INSTALLED_APPS
    except ImproperlyConfigured as error:
        raise LaunchFailed(str(error)) from error
    folders = [Path(spec.origin).parent for app in INSTALLED_APPS if (spec := find_spec(app)) and spec.origin]
    return {(folder.name, file.stem) for folder in folders for file in folder.glob("migrations/[!_~.]*.py")}
