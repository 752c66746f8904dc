import json
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agents.llm import ToolCall
from agents.tools import Toolbox, WorktreeFiles, reading_tools, ripgrep, writing_tools
from missioncontrol.limits import TOOL_OUTPUT


@pytest.fixture
def root(tmp_path):
    (tmp_path / "slot").mkdir()
    return tmp_path / "slot"


@pytest.fixture
def call(root):
    files = WorktreeFiles(root)
    toolbox = Toolbox([*reading_tools(files), *writing_tools(files)])
    return lambda name, **arguments: toolbox.execute(ToolCall("1", name, json.dumps(arguments)))


@pytest.fixture
def project(root):
    for path in ("a.py", "src/b.py", "src/deep/c.ts", "app/[id]/d.ts", ".ci/run", "node_modules/e.py", ".git/f.py"):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(b"first\r\n-needle\r\n")
    (root / ".gitignore").write_text("node_modules\n")


def test_reading_page_by_page_shows_every_line_once(call, root):
    (root / "a").write_text("".join(f"{'x' * 80}\f{number}\n" for number in range(1, 1001)))
    seen = []

    while len(seen) < 1000:
        *lines, last = (text := call("read_file", path="a", offset=len(seen) + 1).text).split("\n")
        seen += lines if last.startswith("[") else [*lines, last]
        assert len(text) <= TOOL_OUTPUT and (len(seen) == 1000 or last.endswith(f"offset {len(seen) + 1}]"))

    assert seen == [f"{number}\t{'x' * 80}\f{number}" for number in range(1, 1001)]


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        (b"", "[empty file]"),
        (b"\xef\xbb\xbfa\r\n\xe9\r\n", "1\ta\n2\t\ufffd"),
        (b"\x89PNG\0", "a is a binary file of 5 bytes."),
        pytest.param(b"x" * 2500, f"1\t{'x' * 1998}[… 502 characters cut]", id="long line"),
    ],
)
def test_unusual_files_are_readable_or_explained(call, root, content, shown):
    (root / "a").write_bytes(content)

    assert call("read_file", path="a").text == shown


def test_what_cannot_be_read_is_explained(call, root):
    os.mkfifo(root / "pipe")
    (root / "loop").symlink_to("loop")
    with (root / "huge").open("w") as huge:
        huge.truncate(2**33)
    causes = {"pipe": "regular", "loop": "regular", "huge": "larger", ".": "folder", "no": "not exist", "a\0": "NUL"}

    for path, cause in (causes | {"huge/a": "Not a directory", "x" * 300: "too long"}).items():
        assert cause in call("read_file", path=path).text
    assert call("write_file", path="pipe", content="x").failed


@pytest.mark.parametrize("path", ["../key", "{outside}/key", "file", "folder/key", "new/../../key", "dangling"])
def test_nothing_outside_the_worktree_is_touched(call, root, tmp_path, path):
    (tmp_path / "key").write_text("dummy-secret")
    for link, target in (("file", "key"), ("folder", ""), ("dangling", "new")):
        (root / link).symlink_to(tmp_path / target)
    path = path.format(outside=tmp_path)

    assert "outside" in call("read_file", path=path).text
    assert "outside" in call("write_file", path=path, content="x").text
    assert "outside" in call("edit_file", path=path, old="dummy", new="x").text
    assert (tmp_path / "key").read_text() == "dummy-secret" and not (tmp_path / "new").exists()


def test_a_symlink_that_appears_after_the_path_was_checked_is_not_followed(call, root, tmp_path, monkeypatch):
    (tmp_path / "key").write_text("dummy-secret")
    (root / "folder").symlink_to(tmp_path)
    monkeypatch.setattr(WorktreeFiles, "_resolve", lambda *_: ("folder", "key"))

    assert call("read_file", path="folder/key").failed
    assert call("write_file", path="folder/key", content="x").failed


@pytest.mark.parametrize("path", [".git", ".git/hooks/pre-commit", "vendor/.GIT/config", "alias/config"])
def test_gits_own_files_are_closed(call, root, path):
    (root / "alias").symlink_to(".git")

    assert "belongs to git" in call("write_file", path=path, content="x").text


def test_writing_makes_folders_and_follows_links_that_stay_inside(call, root):
    call("write_file", path=str(root / "a/b/c"), content="one")
    (root / "link").symlink_to("a/b/c")

    call("write_file", path="link", content="two")

    assert (root / "a/b/c").read_text() == "two" and (root / "link").is_symlink()


def test_overwriting_keeps_mode_line_endings_and_mark_and_spares_hard_links(call, root, tmp_path):
    (root / "a").write_bytes(b"\xef\xbb\xbfold\r\n")
    (root / "a").chmod(0o755)
    (tmp_path / "cached").hardlink_to(root / "a")

    call("write_file", path="a", content="one\ntwo\n")

    assert (root / "a").read_bytes() == b"\xef\xbb\xbfone\r\ntwo\r\n"
    assert (root / "a").stat().st_mode & 0o777 == 0o755
    assert b"old" in (tmp_path / "cached").read_bytes()


noise = st.binary().map(lambda data: data.replace(b"<", b""))


@settings(derandomize=True, max_examples=50, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(before=noise, after=noise, ending=st.sampled_from([b"\n", b"\r\n"]))
def test_an_edit_changes_no_other_byte(call, root, before, after, ending):
    (root / "a").write_bytes(before + b"<one" + ending + b"two>" + after)

    call("edit_file", path="a", old="<one\ntwo>", new="\\1\né\n")

    assert (root / "a").read_bytes() == before + b"\\1" + ending + "é".encode() + ending + after


@pytest.mark.parametrize(
    ("old", "advice"),
    [
        ("return 1", "more than once (lines 2, 4)"),
        ("def two():\n    return 1", "differ only in whitespace:\n3\tdef two():\n4\t\treturn 1"),
        ("def twoo():", "closest lines are:\n3\tdef two():"),
        ("1\tdef one():", "Leave out the line numbers"),
        ("SELECT *", "read it again"),
        ("", "at least 1 character"),
    ],
)
def test_a_failed_edit_changes_nothing_and_says_how_to_succeed(call, root, old, advice):
    (root / "a").write_text(text := "def one():\n\treturn 1\ndef two():\n\treturn 1\n")

    output = call("edit_file", path="a", old=old, new="x")

    assert output.failed and advice in output.text
    assert (root / "a").read_text() == text


def test_every_occurrence_is_replaced_on_request(call, root):
    (root / "a").write_text("x x")

    assert call("edit_file", path="a", old="x", new="y", replace_all=True).text == "Edited a in 2 places."
    assert (root / "a").read_text() == "y y"


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("*.py", "a.py src/b.py"),
        ("./*.py", "a.py"),
        ("src/**/*.{py,ts}", "src/b.py src/deep/c.ts"),
        ("src/", "src/b.py src/deep/c.ts"),
        ("app/[id]/*", "app/[id]/d.ts"),
        ("**/*", ".ci/run .gitignore a.py app/[id]/d.ts src/b.py src/deep/c.ts"),
        ("*.rs", "[no matches]"),
    ],
)
def test_glob_lists_what_is_not_ignored(call, project, pattern, found):
    assert call("glob", pattern=pattern).text.split() == found.split()


def test_grep_finds_lines_in_what_is_not_ignored(call, project):
    assert call("grep", pattern="-nee.le$", path="*.py").text == "a.py:2:-needle\nsrc/b.py:2:-needle"
    assert call("grep", pattern="'; echo $(id)'").text == "[no matches]"
    assert "unclosed group" in call("grep", pattern="(").text


def test_grep_skips_pipes_and_links_and_counts_what_it_leaves_out(call, root, tmp_path):
    (tmp_path / "key").write_text("line dummy-secret")
    (root / "link").symlink_to(tmp_path / "key")
    os.mkfifo(root / "pipe")
    (root / "many").write_text("line\n" * 250)

    assert call("grep", pattern="line").text.endswith("many:200:line\n[50 more; narrow the pattern]")


def test_an_ignore_file_reveals_nothing_outside(call, root, tmp_path):
    (tmp_path / "key").write_text("guess\n")
    (root / ".gitignore").symlink_to(tmp_path / "key")
    (root / "guess").touch()

    assert call("glob", pattern="*").text == "guess"


def test_an_ignore_file_that_is_a_pipe_cannot_hang_a_search(call, root, monkeypatch):
    monkeypatch.setattr(ripgrep, "SECONDS", 0.3)
    os.mkfifo(root / ".gitignore")

    assert "took more than" in call("glob", pattern="*").text
