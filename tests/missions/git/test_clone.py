import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from missioncontrol.errors import Refused
from missions.git import BranchMoved, Change, Clone, GitError, MustWait, Rejected
from missions.git.command import Git
from tests.missions.git.conftest import LINES, work_on
from tests.repositories import Repository, write_files


def test_fifteen_tasks_at_once_all_land_and_leave_nothing_in_the_repository(repo, clone):
    config = (repo.path / ".git/config").read_text()

    def do_task(number):
        own = Clone(clone.folder, str(repo.path), "main")
        base, work = work_on(own, {f"task-{number}": "done\n"})
        while True:
            tip = own.tip()
            try:
                return own.publish(tip, own.commit(own.replay(base, work, tip).tree, tip, f"Task {number}", "Ada"))
            except BranchMoved:
                continue

    with ThreadPoolExecutor(15) as pool:
        list(pool.map(do_task, range(15)))

    assert sorted(repo.log()) == sorted(["Start", *(f"Task {number}" for number in range(15))])
    assert len(list(repo.path.glob("task-*"))) == 15
    assert repo.git("status", "--short") == repo.git("fsck", "--no-dangling") == ""
    assert repo.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert len(repo.git("worktree", "list").splitlines()) == 1
    assert (repo.path / ".git/config").read_text() == config
    assert all(path.stat().st_nlink == 1 for path in clone.git_dir.rglob("*") if path.is_file())


def test_a_branch_that_moved_elsewhere_in_the_file_keeps_both_changes(repo, clone):
    base, work = work_on(clone, {"app.txt": LINES.replace("line 1\n", "agent\n")})
    repo.commit({"app.txt": LINES.replace("line 18", "operator")})
    replayed = clone.replay(base, work, clone.tip())
    assert replayed.conflicts == []
    clone.publish(repo.tip(), clone.commit(replayed.tree, repo.tip(), "Edit", "Ada <ada@example.com>"))
    assert repo.read("app.txt") == LINES.replace("line 1\n", "agent\n").replace("line 18", "operator")
    assert repo.git("log", "-1", "--format=%an %ae %cn") == "Ada ada@example.com Mission Control"


def test_a_conflict_goes_back_to_the_author_with_markers_until_resolved(repo, clone, slot):
    base, work = work_on(clone, {"notes.txt": "agent\n", "new.txt": "new\n"})
    repo.commit({"notes.txt": "operator\n"})
    tip = clone.tip()
    replayed = clone.replay(base, work, tip)
    assert replayed.conflicts == ["notes.txt"]
    slot.check_out(tip, replayed.tree)
    assert clone.conflict_markers(slot.snapshot(tip, "refs/a").commit, ["notes.txt", "new.txt"]) == ["notes.txt"]
    write_files(slot.worktree, {"notes.txt": "both\n"})
    assert clone.conflict_markers(slot.snapshot(tip, "refs/a").commit, ["notes.txt", "gone"]) == []


def test_work_replayed_on_a_rewound_branch_does_not_bring_back_the_dropped_commit(repo, clone):
    repo.commit({"mistake.txt": "oops\n"})
    base, work = work_on(clone, {"new.txt": "new\n"})
    repo.git("reset", "--hard", "HEAD^")
    tip = clone.tip()
    assert clone.changes(tip, clone.replay(base, work, tip).tree) == [Change("new.txt", "A")]
    assert not clone.contains(base)
    assert not clone.contains("1" * 40)


def test_replaying_backwards_reverts_one_commit(repo, clone):
    landed = repo.commit({"notes.txt": "bad\n"})
    repo.commit({"later.txt": "later\n"})
    tip = clone.tip()
    files = clone.files(clone.replay(landed, repo.git("rev-parse", f"{landed}^"), tip).tree)
    assert (files.read("notes.txt"), files.read("later.txt")) == (b"notes\n", b"later\n")


def test_odd_file_names_are_text_and_can_be_kept_one_by_one(clone):
    base, work = work_on(clone, {os.fsdecode(b"caf\xe9"): "1", "-a *\n": "2", "é": "3", "notes.txt": None})
    assert [change.path for change in clone.changes(base, work)] == ["-a *\n", "caf\\xe9", "notes.txt", "é"]
    kept = clone.keep_paths(base, work, ["caf\\xe9", "notes.txt"])
    assert clone.changes(base, kept) == [Change("caf\\xe9", "A"), Change("notes.txt", "D")]
    assert Repository(clone.git_dir).git("rev-parse", f"{kept}^") == base


def test_attributes_cannot_hide_a_change_and_a_long_diff_is_cut_visibly(clone):
    base, work = work_on(clone, {".gitattributes": "* binary\n", "notes.txt": "sly\n", "z": "x\n" * 500_000 + "\0"})
    diff = clone.diff(base, work, 2000)
    assert "+sly\n" in diff
    assert len(diff) < 2100
    assert "the diff is cut" in diff
    assert "\0" not in clone.diff(base, work, 10**7)


def test_the_operators_git_habits_do_not_reach_our_calls(repo, clone, tmp_path, global_config, monkeypatch):
    write_files(tmp_path, {"git/ignore": "*.txt\n", "hooks/reference-transaction": "#!/bin/sh\nexit 1\n"})
    global_config.write_text(
        f"[core]\nautocrlf = true\nhooksPath = {tmp_path}/hooks\n[commit]\ngpgSign = true\n[diff]\nnoprefix = true\n"
        "[merge]\nverifySignatures = true\nff = false\n[color]\nui = always\n"
    )
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "elsewhere"))
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "nowhere"))
    base, work = work_on(clone, {"dos.txt": "a\r\n"})
    clone.publish(base, work)
    assert repo.read("dos.txt") == "a\r\n"
    assert not (tmp_path / "elsewhere").exists()


def test_kept_refs_outlive_garbage_collection_and_are_dropped_by_whole_names(repo, clone):
    repo.git("tag", "v1")
    _, work = work_on(clone, {"new": "new"})
    for ref in ("refs/tasks/1/a", "refs/tasks/12/a"):
        clone.keep(ref, work)
    clone.collect_garbage()
    clone.drop_refs("refs/tasks/1")
    refs = Repository(clone.git_dir).git("for-each-ref", "--format=%(refname)", "refs/tasks/1*/*", "refs/tags")
    assert refs.split() == ["refs/tags/v1", "refs/tasks/12/a"]
    assert clone.files(work).read("new") == b"new"
    with pytest.raises(GitError, match="not a ref name"):
        clone.drop_refs("refs/../objects")


def test_a_deleted_branch_needs_the_operator(repo, clone):
    repo.git("branch", "-m", "main", "renamed")
    with pytest.raises(Rejected, match="has no branch main"):
        clone.tip()


def test_files_are_read_from_the_commit_and_mistakes_are_explained(repo, clone):
    repo.commit({"many": "hit\n" * 500})
    write_files(repo.path, {".env": "secret"})
    files = clone.files(clone.tip())
    assert files.read("./src/lib.txt") == b"lib\n"
    assert [files.find(path) for path in (".env", "../x", "/etc", "src", "")] == [None] * 5
    assert files.search(r"line\s1[89]") == ["app.txt:19:line 18", "app.txt:20:line 19"]
    assert files.search("--secret") == []
    assert "more matches cut" in files.search("hit")[-1]
    for path, hint in {"lib.txt": "Did you mean src/lib.txt", "src": "is a folder"}.items():
        with pytest.raises(Refused, match=hint):
            files.read(path)
    with pytest.raises(Refused, match="parenthesis"):
        files.search("(")


def test_a_git_that_hangs_is_stopped(tmp_path):
    os.mkfifo(tmp_path / "config")
    with pytest.raises(MustWait, match="did not finish"):
        Git(tmp_path).run("hash-object", "config", seconds=0.1)
