import random
import shutil
import stat
from zipfile import ZipFile

import psycopg
import pytest
from django.conf import settings
from django.db import connection

from missioncontrol.backups import archive
from missioncontrol.backups.archive import BackupFailed
from missioncontrol.backups.creating import create_backup
from missioncontrol.backups.restoring import restore_backup
from missioncontrol.home import Home
from missions.git import Clone


@pytest.fixture
def backup(db, tmp_path):
    return create_backup(settings.HOME, "manual", tmp_path / "backup.zip")


@pytest.fixture
def home(tmp_path):
    """A home that has data."""
    home = Home(tmp_path / "home")
    (home.vault / "note.md").write_text("Mine")
    home.secret("secret-key")
    return home


def data_in(home):
    return [(home.path / name).read_text() for name in ("vault/note.md", "secrets/secret-key")]


def test_a_backup_is_private_and_overwrites_no_file(backup):
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    with pytest.raises(BackupFailed, match="exists already"):
        create_backup(settings.HOME, "manual", backup)
    assert list(backup.parent.iterdir()) == [backup]


def test_a_home_with_data_is_not_replaced_unasked(backup, home):
    with pytest.raises(BackupFailed, match=r"has data \(vault\)"):
        restore_backup(home, backup, replace=False)


def test_a_truncated_or_altered_backup_changes_nothing(backup, home):
    whole, before, seeded = backup.read_bytes(), data_in(home), random.Random(1)
    with ZipFile(backup) as contents:
        dump = range(100, contents.getinfo(archive.DUMP).compress_size)
    cut = [whole[:length] for length in (0, len(whole) // 2, len(whole) - 30)]
    altered = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in seeded.sample(dump, 10)]

    for damaged in [*cut, *altered, whole.replace(b"secrets/secret-key", b"secrets/secret-ke/", 1)]:
        backup.write_bytes(damaged)
        with pytest.raises(BackupFailed, match="is damaged, or is not a backup"):
            restore_backup(home, backup, replace=True)

    assert data_in(home) == before
    assert sorted(path.name for path in home.path.iterdir()) == ["secrets", "state", "vault"]


def test_a_backup_in_a_later_format_is_refused(backup, home, monkeypatch):
    monkeypatch.setattr(archive, "FORMAT", 0)
    with pytest.raises(BackupFailed, match="has format 1, and this version reads format 0"):
        restore_backup(home, backup, replace=True)


def test_a_restore_under_another_secret_key_is_refused(backup, home, monkeypatch):
    monkeypatch.setenv("MISSIONCONTROL_SECRET_KEY", "another key")
    with pytest.raises(BackupFailed, match="not the key of this backup"):
        restore_backup(home, backup, replace=True)


def test_an_external_database_that_has_tables_is_never_replaced(backup, home, monkeypatch):
    before = data_in(home)
    monkeypatch.setenv("DATABASE_URL", settings.HOME.database_url())
    with pytest.raises(BackupFailed, match="Name an empty one"):
        restore_backup(home, backup, replace=True)
    assert data_in(home) == before


def test_a_backup_restores_into_an_empty_external_database(backup, tmp_path, monkeypatch):
    url = settings.HOME.database_url().removesuffix("postgres") + "external"
    with connection.cursor() as cursor:
        cursor.execute("CREATE DATABASE external")
        cursor.execute("SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM missions_task_id_seq")
        (last_task_id,) = cursor.fetchone()
    monkeypatch.setenv("DATABASE_URL", url)

    assert restore_backup(home := Home(tmp_path / "empty"), backup, replace=False) is None

    with psycopg.connect(url) as database:
        assert database.execute("SELECT 1 FROM django_migrations WHERE app = 'missions'").fetchone()
        assert database.execute("SELECT nextval('missions_task_id_seq')").fetchone()[0] > last_task_id + 1000
    assert home.secret_key() == settings.SECRET_KEY
    assert stat.S_IMODE((home.path / archive.SECRET_KEY).stat().st_mode) == 0o600
    assert not (home.path / "database").exists()


def test_a_clone_that_is_repacked_during_the_backup_is_whole(db, repository, tmp_path, monkeypatch):
    def repack_at_the_first_object(zip_file, path, *rest):
        if path.parent.parent.name == "objects" and not repacked:
            repacked.append(path)
            clone.collect_garbage()
        write(zip_file, path, *rest)

    clone, repacked, write = Clone(settings.HOME.projects / "0", str(repository.path), "main"), [], ZipFile.write
    work = clone.commit(clone.tree_of(clone.tip()), clone.tip(), "Work", "Someone")
    clone.keep("refs/tasks/1/1", work)
    monkeypatch.setattr(ZipFile, "write", repack_at_the_first_object)

    archive.unpack(create_backup(settings.HOME, "manual", tmp_path / "backup.zip"), tmp_path / "copy")

    shutil.rmtree(clone.folder)
    copy = Clone(tmp_path / "copy/projects/0", str(repository.path), "main")
    assert repacked
    assert copy.has_commit(work)
    copy.git.run("fsck", "--full")


def test_a_vault_outside_the_home_is_backed_up(api, workers, tmp_path):
    (folder := tmp_path / "Obsidian/Mission Control").mkdir(parents=True)
    (folder / "Ours.md").write_text("Shared with the agents")
    (folder.parent / "Diary.md").write_text("Not theirs")
    api.patch("/api/policies/memory", vault_folder=str(folder.parent))
    workers.drain()

    with ZipFile(create_backup(settings.HOME, "manual", tmp_path / "backup.zip")) as contents:
        assert [name for name in contents.namelist() if name.endswith(".md")] == ["vault/Ours.md"]
