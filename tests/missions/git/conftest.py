import pytest

from missions.git import Clone
from tests.repositories import Repository, write_files

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def repo(tmp_path):
    files = {"app.txt": LINES, "src/lib.txt": "lib\n", "notes.txt": "notes\n", ".gitignore": ".env\nbuild/\n"}
    return Repository.create(tmp_path / "operator's repo", files)


@pytest.fixture
def clone(tmp_path, repo):
    return Clone(tmp_path / "data home", str(repo.path), "main")


@pytest.fixture
def slot(clone):
    with clone.take_slot("work") as slot:
        slot.check_out(clone.tip())
        yield slot


@pytest.fixture
def global_config(tmp_path, monkeypatch):
    """The operator's ~/.gitconfig."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    return tmp_path / "gitconfig"


def work_on(clone, files):
    """Do a task's edits on the current tip, and return that tip and the commit that holds them."""
    base = clone.tip()
    with clone.take_slot("work") as slot:
        slot.check_out(base)
        write_files(slot.worktree, files)
        return base, slot.snapshot(base, f"refs/tasks/{slot.name}").commit


def saved(clone, slot, **options):
    """Snapshot a slot, and return the status of each changed path."""
    base = clone.tip()
    snapshot = slot.snapshot(base, "refs/tasks/1/run", **options)
    return {change.path: change.status for change in clone.changes(base, snapshot.commit)}
