import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from missions.git import Clone, MustWait, Rejected, Source, Unsuitable, inspect_source
from tests.repositories import Repository


def test_any_way_of_naming_a_checkout_finds_its_root(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(repo.path)
    for name in (str(repo.path), ".", "src", ".git", f"~/{repo.path.name}/"):
        assert inspect_source(name) == Source(str(repo.path), "main", remote=False)


def test_a_linked_worktree_stands_for_its_repository_and_its_branch(repo, tmp_path):
    repo.git("worktree", "add", "-b", "feature/x", tmp_path / "linked")
    assert inspect_source(str(tmp_path / "linked")) == Source(str(repo.path), "feature/x", remote=False)


def test_the_default_branch_need_not_be_main(tmp_path):
    repo = Repository.create(tmp_path / "repo", {"a": "a"}, branch="trunk")
    repo.git("clone", "--bare", ".", tmp_path / "bare.git")
    assert inspect_source(str(tmp_path / "bare.git")) == Source(str(tmp_path / "bare.git"), "trunk", remote=False)
    assert inspect_source(f"file://{tmp_path}/bare.git") == Source(f"file://{tmp_path}/bare.git", "trunk", remote=True)


def test_a_detached_head_falls_back_to_main_or_asks(repo):
    repo.git("checkout", "--detach")
    repo.git("branch", "other")
    assert inspect_source(str(repo.path)).branch == "main"
    repo.git("branch", "-m", "main", "another")
    with pytest.raises(Unsuitable, match="Name one of its branches: another, other"):
        inspect_source(str(repo.path))


@pytest.mark.parametrize(
    "repo_name", ["", "--upload-pack=x", "ext::true", "ssh://-oX/y", "/no/such", "a\0b", "~nobody-x"]
)
def test_what_is_neither_a_folder_nor_a_url_is_refused(repo_name):
    with pytest.raises(Unsuitable, match=r"neither|Give the path|cannot be opened"):
        inspect_source(repo_name)


def test_unusable_folders_are_refused_with_the_fix(repo, tmp_path):
    (tmp_path / "plain").mkdir()
    repo.commit({"more": "history"})
    repo.git("init", tmp_path / "empty")
    repo.git("clone", "--depth=1", repo.path.as_uri(), tmp_path / "shallow")
    for name, fix in {"plain": "git init", "empty": "first commit", "shallow": "--unshallow"}.items():
        with pytest.raises(Unsuitable, match=fix):
            inspect_source(str(tmp_path / name))
    with pytest.raises(Unsuitable, match="has no branch mian"):
        inspect_source(str(repo.path), "mian")


@pytest.mark.parametrize("as_url", [False, True])
def test_submodules_and_lfs_are_refused_with_the_fix(repo, as_url):
    name = repo.path.as_uri() if as_url else str(repo.path)
    repo.commit({"art/.gitattributes": "*.psd filter=lfs diff=lfs -text\n"})
    with pytest.raises(Unsuitable, match="git lfs migrate export"):
        inspect_source(name)
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{repo.tip()},vendor")
    repo.commit({"art/.gitattributes": None})
    with pytest.raises(Unsuitable, match="submodule at vendor"):
        inspect_source(name)


@pytest.fixture
def server():
    """A git host on loopback that turns everyone away with `status`, and remembers the credentials it was shown."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.seen.append(self.headers["Authorization"])
            self.send_response(self.server.status)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.status = [], 401
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_an_expired_credential_needs_the_operator_and_is_never_shown(server, tmp_path):
    clone = Clone(tmp_path, f"http://me:dummy-token@127.0.0.1:{server.server_port}/x.git", "main")
    with pytest.raises(Rejected, match="credentials") as caught:
        clone.tip()
    assert "dummy-token" not in str(caught.value) + (clone.git_dir / "config").read_text()


def test_the_operators_credential_helper_is_used_and_nobody_is_prompted(server, tmp_path, global_config):
    clone = Clone(tmp_path, f"http://127.0.0.1:{server.server_port}/x.git", "main")
    with pytest.raises(Rejected, match="prompts disabled"):
        clone.tip()
    global_config.write_text('[credential]\nhelper = "!f() { echo username=me; echo password=dummy; }; f"\n')
    with pytest.raises(Rejected):
        clone.tip()
    assert f"Basic {base64.b64encode(b'me:dummy').decode()}" in server.seen


def test_a_host_that_is_down_means_waiting(server, tmp_path):
    server.status = 503
    with pytest.raises(MustWait, match="503"):
        Clone(tmp_path, f"http://127.0.0.1:{server.server_port}/x.git", "main").tip()
