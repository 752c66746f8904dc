import os
import shutil
import subprocess

import pytest

from missions.git import Clone, GitError, Unsuitable
from tests.missions.git.conftest import saved, work_on
from tests.repositories import Repository, write_files


def test_a_slot_stays_taken_while_a_process_that_inherited_its_lock_lives(clone):
    with clone.take_slot("work") as slot:
        process = subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[slot.lock_fd])
    with process, clone.take_slot("work") as other:
        assert (clone.slot("work-1"), other.name) == (None, "work-2")
    with clone.take_slot("work", prefer="work-2") as preferred, clone.take_slot("work", unavailable=["work-1"]) as new:
        assert (preferred.name, new.name) == ("work-2", "work-3")
    with clone.slot("work-1") as again, clone.take_slot("merge", prefer="work-2") as merge:
        assert (again.name, merge.name) == ("work-1", "merge-1")


def test_trimming_removes_only_idle_slots_that_hold_no_unsaved_work(clone):
    slots = [clone.take_slot("work") for _ in range(4)]
    for slot in slots:
        slot.check_out(clone.tip())
        write_files(slot.worktree, {"build/large": "x"})
    for slot in slots[:3]:
        slot.close()
    clone.trim_slots(1, ["work-2"])
    slots[3].close()
    assert [slot.worktree.exists() for slot in slots] == [True, True, False, True]
    assert len(list(clone.folder.rglob("large"))) == 3


def test_work_left_by_a_crash_is_saved_by_whoever_takes_the_slot(repo, clone, slot):
    write_files(slot.worktree, {"app.txt": "edit", "a/new": "#!new", "notes.txt": None, "build/out": "ignored"})
    slot.close()
    write_files(clone.git_dir, {"worktrees/work-1/index.lock": "", "worktrees/work-1/index": "torn by a power cut"})
    with Clone(clone.folder, str(repo.path), "main").slot("work-1") as successor:
        assert saved(clone, successor) == {"a/new": "A", "app.txt": "M", "notes.txt": "D"}
        successor.check_out(clone.tip())
        assert successor.snapshot(clone.tip(), "refs/a").empty


def test_another_tasks_files_are_never_saved_as_this_ones(repo, clone, slot):
    repo.commit({"later": "later"})
    with pytest.raises(GitError, match="no finished check-out"):
        slot.snapshot(clone.tip(), "refs/a")


def test_git_in_the_slot_shows_the_work_so_far(clone, slot):
    base, work = work_on(clone, {"app.txt": "edit\n", "new.txt": "new\n", "empty": "", "notes.txt": None})
    slot.check_out(base, clone.tree_of(work))
    inside = Repository(slot.worktree)
    assert slot.snapshot(base, "refs/a").tree == clone.tree_of(work)
    assert inside.git("rev-parse", "HEAD") == base
    assert inside.git("diff", "--name-status").split("\n") == ["M\tapp.txt", "A\tempty", "A\tnew.txt", "D\tnotes.txt"]
    slot.check_out(base)
    assert inside.git("status", "--short") == ""


def test_an_edit_that_keeps_size_and_time_is_still_seen(clone, slot):
    path = slot.worktree / "notes.txt"
    before = path.stat()
    path.write_text("NOTES\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert saved(clone, slot) == {"notes.txt": "M"}


@pytest.mark.parametrize(
    ("mess", "changes"),
    [
        ("rm .git; git init -q; git config core.fsmonitor 'touch ../outside/ran'; echo > new", {"new": "A"}),
        ("git init -q sub; git init -q sub/deep; echo > sub/deep/file", {"sub/deep/file": "A"}),
        ("git init -q src; echo > src/new", {"src/new": "A"}),
        (
            "rm notes.txt; git init -q notes.txt; cd notes.txt; echo > a; git add a; git commit -qm a",
            {"notes.txt": "D", "notes.txt/a": "A"},
        ),
        ("rm -r src; ln -s ../outside src", {"src": "A", "src/lib.txt": "D"}),
        ("mv src build; ln -s build src", {"src": "A", "src/lib.txt": "D"}),
        ("ln -sf ../outside/lib.txt notes.txt", {"notes.txt": "T"}),
        ("rm notes.txt; mkfifo notes.txt pipe", {"notes.txt": "D"}),
        ("mkdir a; mkfifo a/.gitignore .gitattributes; echo > a/new", {"a/new": "A"}),
        ("echo > src/new; chmod 0 src/new src .", {"src/new": "A"}),
        ("mkdir target; touch target/CACHEDIR.TAG target/out", {}),
        ("echo '*' > src/.gitignore", {}),
        ("echo '* working-tree-encoding=X' > .gitattributes; echo > new", {".gitattributes": "A", "new": "A"}),
    ],
)
def test_whatever_an_agent_leaves_is_saved_as_plain_files_and_then_cleared(clone, slot, mess, changes, monkeypatch):
    monkeypatch.setattr("missions.git.command.SLOW_AFTER", 0)
    outside = slot.worktree.parent / "outside"
    write_files(outside, {"lib.txt": "private"})
    subprocess.run(["sh", "-ec", mess], cwd=slot.worktree, check=True)
    assert saved(clone, slot) == changes

    slot.check_out(clone.tip())

    left = {str(path.relative_to(slot.worktree)) for path in slot.worktree.rglob("*") if "build" not in path.parts}
    assert left == {".git", ".gitignore", "app.txt", "notes.txt", "src", "src/lib.txt"}
    assert Repository(slot.worktree).git("status", "--short") == ""
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"lib.txt": "private"}


def test_what_set_up_made_stays_warm_and_is_never_committed(clone, slot):
    assert slot.needs_setup("install")
    write_files(slot.worktree, {"my env [1]/lib": "x", "deps.lock": "x", "build/dep": "x"})
    slot.mark_set_up("install")
    write_files(slot.worktree, {"my env [1]/more": "x", "src/__pycache__/a.pyc": "x", "stray": "x"})
    assert saved(clone, slot) == {"stray": "A"}
    slot.check_out(clone.tip())
    assert not slot.needs_setup("install")
    assert (slot.worktree / "my env [1]/lib").exists()
    assert not (slot.worktree / "stray").exists()


def test_a_set_up_in_the_middle_of_a_run_does_not_swallow_the_agents_files(clone, slot):
    write_files(slot.worktree, {"mine/new.py": "x"})
    slot.forget_setup()
    write_files(slot.worktree, {"deps/lib": "x"})
    slot.mark_set_up("install")
    write_files(slot.worktree, {"later.py": "x"})
    slot.mark_set_up("install")
    assert saved(clone, slot) == {"later.py": "A", "mine/new.py": "A"}


@pytest.mark.parametrize(
    ("edit", "needed"),
    [
        ({"app.txt": "edit"}, False),
        ({"src/package.json": "{}"}, True),
        ({"requirements-dev.txt": "x"}, True),
        ({"install.sh": "x"}, True),
        ({"deps": None}, True),
    ],
)
def test_set_up_runs_again_when_what_it_depends_on_changes(slot, edit, needed):
    write_files(slot.worktree, {"deps": "x"})
    slot.mark_set_up("sh ./install.sh")
    write_files(slot.worktree, edit)
    assert slot.needs_setup("sh ./install.sh") == needed
    assert slot.needs_setup("another command")


def test_a_merge_slot_keeps_only_what_the_current_set_up_made(repo, clone):
    with clone.take_slot("merge") as slot:
        slot.check_out(clone.tip())
        write_files(slot.worktree, {"build/dep": "x"})
        slot.mark_set_up("install")
        write_files(slot.worktree, {"build/left/over": "x", ".env": "x", "src/__pycache__/a.pyc": "x"})
        slot.check_out(clone.tip())
        assert Repository(slot.worktree).git("ls-files", "--others") == "build/dep"
        assert not (slot.worktree / "build/left").exists()
        assert not slot.needs_setup("install")

        repo.commit({"package.json": "{}"})
        slot.check_out(clone.tip())
        assert not (slot.worktree / "build").exists()
        assert slot.needs_setup("install")


def test_listed_files_are_copied_in_and_never_committed(repo, clone, slot, tmp_path):
    listed = [".env", "src/keys"]
    write_files(repo.path, {".env": "secret", "src/keys/a": "key"})
    write_files(tmp_path, {"outside/file": "private"})
    (slot.worktree / ".env").symlink_to(tmp_path / "outside/file")
    shutil.rmtree(slot.worktree / "src")
    (slot.worktree / "src").symlink_to(tmp_path / "outside")
    slot.copy_in(listed)
    write_files(slot.worktree, {".gitignore": "!.env\n"})

    assert [(slot.worktree / path).read_text() for path in (".env", "src/keys/a")] == ["secret", "key"]
    assert [path.read_text() for path in (tmp_path / "outside").iterdir()] == ["private"]
    assert saved(clone, slot, exclude=listed) == {".gitignore": "M", "src/lib.txt": "D"}


@pytest.mark.parametrize("path", ["missing", "../x", "/x", ".git/config", "."])
def test_only_existing_files_of_the_checkout_can_be_copied(slot, path):
    with pytest.raises(Unsuitable):
        slot.copy_in([path])
