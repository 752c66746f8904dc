import os
import shutil
import time

import pytest

from missions.git import BranchMoved, Clone, GitError, MustWait, Rejected
from tests.missions.git.conftest import work_on
from tests.repositories import Repository, write_files


def state_of(repo):
    """Every file's content, and what is staged."""
    paths = (path for path in repo.path.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path: path.read_bytes() for path in paths}, repo.git("ls-files", "--stage")


@pytest.fixture(params=["checked out", "linked worktree", "not checked out", "separate git dir", "bare", "url"])
def target(request, repo, tmp_path):
    """A clone of each kind of source, the repository behind it, and the folder with the branch checked out."""
    checkout, location = repo.path, str(repo.path)
    if request.param in ("linked worktree", "not checked out"):
        repo.git("switch", "-c", "other")
        checkout = None
    if request.param == "linked worktree":
        repo.git("worktree", "add", checkout := tmp_path / "linked", "main")
    if request.param == "separate git dir":
        repo.git("init", "--separate-git-dir", tmp_path / "apart")
    if request.param in ("bare", "url"):
        repo.git("clone", "--bare", ".", tmp_path / "bare.git")
        repo, checkout = Repository(tmp_path / "bare.git"), None
        location = repo.path.as_uri() if request.param == "url" else str(repo.path)
    return Clone(tmp_path / "data", location, "main"), repo, checkout


def test_publishing_moves_the_branch_once(target):
    clone, repo, checkout = target
    old, first = work_on(clone, {"new.txt": "new\n"})
    second = clone.commit(clone.tree_of(first), first, "Second", "Ada")
    clone.publish(old, second)
    clone.publish(old, second)
    clone.publish(old, first)
    assert repo.tip() == clone.tip() == second
    assert clone.contains(first)
    if checkout:
        assert (checkout / "new.txt").read_text() == "new\n"
        assert Repository(checkout).git("status", "--short") == ""


def test_a_branch_that_moved_forwards_or_back_is_left_alone(target):
    clone, repo, _ = target
    start, first = work_on(clone, {"first": "1"})
    clone.publish(start, first)
    _, second = work_on(clone, {"second": "2"})
    with pytest.raises(BranchMoved):
        clone.publish(start, clone.commit(clone.tree_of(second), start, "Stale", "Ada"))
    with pytest.raises(GitError, match="never forced"):
        clone.publish(first, start)
    repo.git("update-ref", "refs/heads/main", start)
    with pytest.raises(BranchMoved):
        clone.publish(first, second)
    assert repo.tip() == start


def test_a_protected_branch_needs_the_operator(repo, tmp_path):
    repo.git("clone", "--bare", ".", tmp_path / "bare.git")
    write_files(tmp_path, {"bare.git/hooks/pre-receive": "#!/bin/sh\necho 'main is protected' >&2; exit 1\n"})
    clone = Clone(tmp_path / "data", f"file://{tmp_path}/bare.git", "main")
    with pytest.raises(Rejected, match="main is protected"):
        clone.publish(*work_on(clone, {"new": "new"}))


def test_edits_that_are_not_in_the_way_survive_exactly(repo, clone):
    write_files(repo.path, {"notes.txt": "staged\n"})
    repo.git("add", "notes.txt")
    write_files(repo.path, {"notes.txt": "unstaged\n", "src/lib.txt": None, "draft": "mine", ".env": "secret"})
    before = repo.git("status", "--short", "--ignored"), repo.git("diff"), repo.git("diff", "--cached")
    clone.publish(*work_on(clone, {"app.txt": "agent\n"}))
    assert (repo.git("status", "--short", "--ignored"), repo.git("diff"), repo.git("diff", "--cached")) == before
    assert [(repo.path / name).read_text() for name in ("app.txt", "draft", ".env")] == ["agent\n", "mine", "secret"]


@pytest.mark.parametrize(
    ("edit", "then", "change"),
    [
        ({"notes.txt": "mine"}, None, {"notes.txt": "agent"}),
        ({"notes.txt": "mine"}, "add notes.txt", {"notes.txt": "agent"}),
        ({"notes.txt": "mine"}, "update-index --assume-unchanged notes.txt", {"notes.txt": "agent"}),
        ({"notes.txt": "mine"}, None, {"notes.txt": None}),
        ({"notes.txt": None}, None, {"notes.txt": "agent"}),
        ({"new.txt": "mine"}, None, {"new.txt": "agent"}),
        ({".env": "mine"}, None, {".gitignore": "", ".env": "agent"}),
        ({"build/out": "mine"}, None, {".gitignore": "", "build": "agent"}),
        ({".env": "mine"}, None, {".gitignore": "", ".env/file": "agent"}),
    ],
)
def test_an_edit_in_the_way_makes_the_landing_wait(repo, clone, edit, then, change):
    repo.git("config", "merge.autoStash", "true")
    repo.git("config", "branch.main.mergeOptions", "--squash")
    old, new = work_on(clone, change)
    write_files(repo.path, edit)
    if then:
        repo.git(*then.split())
    before = state_of(repo)
    for _ in range(2):
        with pytest.raises(MustWait, match=next(iter(edit)).split("/")[0]):
            clone.publish(old, new)
    assert (repo.tip(), state_of(repo)) == (old, before)


@pytest.mark.parametrize("command", ["merge --no-commit --no-ff side", "rebase --exec false --root"])
def test_landing_waits_for_a_merge_or_rebase_to_end(repo, clone, command):
    repo.git("switch", "-c", "side")
    repo.commit({"side": "side"})
    repo.git("switch", "main")
    old, new = work_on(clone, {"new": "new"})
    repo.git(*command.split(), check=False)
    with pytest.raises(MustWait, match=f"A {command.split()[0]} of main is under way"):
        clone.publish(old, new)
    repo.git(command.split()[0], "--abort")
    clone.publish(old, new)
    assert repo.tip() == new


def test_landing_runs_nothing_that_the_commit_brought(repo, clone, tmp_path):
    script = f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n"
    old, new = work_on(
        clone,
        {".a/post-merge": script, ".a/reference-transaction": script, ".gitattributes": "z filter=tidy\n", "z": "z"},
    )
    settings = {"core.hooksPath": ".a", "core.fsmonitor": ".a/post-merge", "filter.tidy.smudge": ".a/post-merge"}
    for name, value in {**settings, "filter.tidy.required": "true"}.items():
        repo.git("config", name, value)
    clone.publish(old, new)
    assert repo.tip() == new
    assert not (tmp_path / "ran").exists()


def test_a_sparse_checkout_stays_sparse(repo, clone):
    repo.git("sparse-checkout", "set", "docs")
    clone.publish(*work_on(clone, {"src/lib.txt": "agent\n"}))
    assert repo.read("src/lib.txt") == "agent\n"
    assert not (repo.path / "src").exists()


def test_the_operators_own_index_lock_is_respected(repo, clone):
    old, new = work_on(clone, {"new": "new"})
    (repo.path / ".git/index.lock").touch()
    for _ in range(2):
        with pytest.raises(MustWait, match=r"index\.lock"):
            clone.publish(old, new)


def publish_until_killed(clone, old, new, tmp_path, half_way):
    """Publish with a git whose merge does `half_way` and is then killed."""
    real = shutil.which("git")
    script = f'#!/bin/sh\ncase "$*" in *--ff-only*) cd "$2"; {half_way}; kill -9 $$;; esac\nexec {real} "$@"\n'
    write_files(tmp_path, {"bin/git": script})
    with pytest.MonkeyPatch.context() as patch, pytest.raises(MustWait):
        patch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
        clone.publish(old, new)


@pytest.mark.parametrize(
    "half_way",
    [
        "touch .git/ORIG_HEAD.lock",
        "touch .git/index.lock; rm notes.txt app.txt",
        "touch .git/index.lock; rm notes.txt; printf age > app.txt; mkdir new; echo new > new/file",
        "git read-tree -mu HEAD {new}; touch .git/HEAD.lock .git/refs/heads/main.lock",
    ],
)
def test_a_landing_killed_half_way_is_finished_by_the_next(repo, clone, tmp_path, half_way):
    old, new = work_on(clone, {"app.txt": "agent\n", "new/file": "new\n", "notes.txt": None})
    write_files(repo.path, {"src/lib.txt": "mine\n"})
    publish_until_killed(clone, old, new, tmp_path, half_way.format(new=new))
    clone.publish(old, new)
    assert repo.tip() == new
    assert repo.git("status", "--short") == " M src/lib.txt"
    assert not list(repo.path.rglob("*.lock"))


@pytest.mark.parametrize(("before", "after"), [({"app.txt": ""}, {}), ({}, {"app.txt": "mine\n"})])
def test_recovery_from_a_kill_spares_the_operators_edits(repo, clone, tmp_path, before, after):
    old, new = work_on(clone, {"app.txt": "agent\n"})
    write_files(repo.path, before)
    time.sleep(0.02)  # File times advance in ticks.
    publish_until_killed(clone, old, new, tmp_path, "touch .git/index.lock")
    write_files(repo.path, after)
    with pytest.raises(MustWait, match=r"app\.txt"):
        clone.publish(old, new)
    assert (repo.path / "app.txt").read_text() == (before | after)["app.txt"]
