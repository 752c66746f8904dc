"""`missioncontrol backup` and `restore`, which act on the data home itself."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from missioncontrol.cli.client import Failed
from missioncontrol.cli.output import Json, report
from missioncontrol.home import Home


def backup(
    file: Annotated[Path | None, typer.Argument(help="A new file. Default: one in the data home's backups.")] = None,
    as_json: Json = False,
) -> None:
    """Save the database, vault, unmerged work and secret key in one file. The instance may be running."""
    from missioncontrol.backups.creating import create_backup
    from missioncontrol.launcher.postgres import creation_marker
    from missioncontrol.launcher.servers import running_servers
    from missioncontrol.launcher.supervisor import AlreadyRunning

    home = Home.current()
    with _in_one_line(), ExitStack() as servers:
        if not (os.environ.get("DATABASE_URL") or creation_marker(home).exists()):
            raise Failed(f"Mission Control has never run in {home.path}, so there is nothing to back up.")
        with suppress(AlreadyRunning):
            servers.enter_context(running_servers(home))
        file = create_backup(home, "manual", file and file.absolute())
    report({"file": str(file)}, as_json, f"Saved {file}\nIt holds the key to your stored secrets, so keep it private.")


def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A backup.")],
    replace: Annotated[bool, typer.Option("--replace", help="Set aside the data that the home has now.")] = False,
    as_json: Json = False,
) -> None:
    """Restore a backup into the data home. Stop the instance first."""
    from missioncontrol.backups.restoring import restore_backup
    from missioncontrol.launcher.supervisor import AlreadyRunning

    home = Home.current()
    with _in_one_line():
        try:
            kept = restore_backup(home, file, replace=replace)
        except AlreadyRunning as running:
            raise Failed(f"{running} Stop it before you restore, with Ctrl-C where it runs.") from None
    aside = f" What it replaced is in {kept}." if kept else ""
    text = f"Restored {file} into {home.path}.{aside} Go on with `missioncontrol up`."
    report({"home": str(home.path), "replaced": kept and str(kept)}, as_json, text)


@contextmanager
def _in_one_line() -> Iterator[None]:
    from missioncontrol.backups.archive import BackupFailed
    from missioncontrol.launcher.supervisor import LaunchFailed
    from missioncontrol.programs import DownloadFailed

    try:
        yield
    except (BackupFailed, LaunchFailed, DownloadFailed, OSError) as error:
        raise Failed(str(error)) from None
