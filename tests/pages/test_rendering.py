import html
import re

import pytest
from django.template import Context, Template
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.models import Run, TranscriptEntry
from missioncontrol.pages.diffs import parse_patch, render_lines
from missioncontrol.pages.highlighting import highlight_lines, lexer_for_file
from missioncontrol.pages.markdown import render_markdown
from missioncontrol.pages.tags import HAPPENINGS
from notifications.kinds import Kind
from tests.factories import fresh, make_agent, make_project, make_task
from tests.scene import add_run


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        '<a hx-post="/stop" hx-trigger="load">x</a>',
        "![secret](https://example.test/pixel.png)",
        "[click](javascript:alert(1))",
        "[click](data:image/png;base64,AAAA)",
        '```"><img src=x>\n<img src=x>\n```',
        "| a |\n|--:|\n| b |",
    ],
)
def test_markdown_can_neither_run_nor_fetch_anything(text):
    assert not re.search(r"<(script|img)|<[^>]*(hx-|style=|javascript:|data:)", render_markdown(text))


def test_markdown_highlights_code():
    assert '<span class="t-keyword">return</span>' in render_markdown("```python\nreturn 1\n```")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.text("\"'<>&#/*\\ \tabé{}", max_size=12), max_size=8), st.sampled_from(["a.py", "a.js", "a.html", "a"])
)
def test_highlighting_keeps_every_line_as_it_is(lines, name):
    highlighted = highlight_lines(lines, lexer_for_file(name))

    assert [html.unescape(re.sub("</?span[^>]*>", "", line)) for line in highlighted] == lines


def test_a_patch_from_git_is_read_whatever_its_files(repository):
    (repository.path / "README.md").write_text("-- old\nHello\n++ b/x \u202e\rdiff --git")
    (repository.path / "my b").mkdir()
    (repository.path / "my b" / "a file.bin").write_bytes(b"\0\1")
    (repository.path / "check.sh").rename(repository.path / "verify.sh")
    repository.git("add", "-A")
    repository.git("diff", "--cached", "--find-renames", "--output=../patch")

    readme, binary, renamed = parse_patch((repository.path.parent / "patch").read_bytes().decode())

    assert (readme.path, readme.added, readme.removed) == ("README.md", 2, 0)
    assert [line[:3] for line in readme.lines[1:4]] == [("+", None, 1), (" ", 1, 2), ("+", None, 3)]
    assert "⟨U+202E⟩⟨U+000D⟩" in render_lines(readme.path, readme.lines)
    assert (binary.path, binary.notes) == ("my b/a file.bin", ["new file", "binary"])
    assert (renamed.path, renamed.notes) == ("verify.sh", ["rename from check.sh"])


def follow(dashboard, path):
    """The text of each piece that a page's part loads in turn."""
    while path:
        text = dashboard.get(path).text
        yield text
        path = next(map(html.unescape, re.findall('hx-get="([^"]+)"', text)), None)


def test_a_long_diff_arrives_in_pieces_with_every_line_once(dashboard, workers, repository):
    project = make_project(repository, review="human")
    make_agent(project, command="seq 10000 > numbers.txt")
    task = make_task(project)
    workers.drain()

    pieces = list(follow(dashboard, f"/tasks/{task.pk}/diff?commit={fresh(task).work_commit}"))

    assert max(map(len, pieces)) < 100_000
    assert re.findall(r"<code>(\d+)</code>", "".join(pieces)) == [str(number) for number in range(1, 10_001)]


def test_a_diff_that_was_shown_before_hides_a_secret_that_is_stored_since(dashboard, workers, repository):
    project = make_project(repository, review="human")
    make_agent(project, command="echo a-password-to-be > settings.txt")
    task = make_task(project)
    workers.drain()
    path = f"/tasks/{task.pk}/diff?commit={fresh(task).work_commit}"
    assert "a-password-to-be" in dashboard.get(path).text

    dashboard.post(f"/projects/{project.pk}/secret", {"variable": "PASSWORD", "value": "a-password-to-be"})

    assert "a-password-to-be" not in dashboard.get(path).text


def test_a_long_transcript_arrives_in_pieces_with_every_step_once(dashboard, workers, repository):
    project = make_project(repository)
    steps = [("tool_result" if number % 400 == 299 else "output", "", f"w{number}w ") for number in range(1000)]
    run = add_run(make_task(project), make_agent(project), steps, status="succeeded")

    pieces = [text.split('<div class="transcript"')[0] for text in follow(dashboard, f"/runs/{run.pk}/steps")]

    assert len(pieces) > 2
    assert re.findall(r"w(\d+)w(?! </span>)", "".join(pieces)) == [str(number) for number in range(1000)]


def test_text_that_is_still_streaming_is_sent_again_with_its_continuation(dashboard, workers, repository):
    project = make_project(repository)
    run = add_run(make_task(project), make_agent(project), [("text", "", "**Half")], status="running")
    pieces = follow(dashboard, f"/runs/{run.pk}/steps")
    assert "**Half" in next(pieces)

    TranscriptEntry.objects.create(run=run, kind="text", text=" done**")
    Run.objects.update(status="succeeded")

    (rest,) = pieces
    assert "<strong>Half done</strong>" in rest


def test_every_kind_of_event_has_an_icon():
    assert not [kind for kind in Kind if kind.rpartition("_")[2] not in HAPPENINGS]


def test_an_agents_request_is_shown_whole_as_text_with_links_to_rows():
    given = {"task": 4, "mission": "<b>x</b>", "agent": True, "steps": ["One"]}

    shown = Template("{% arguments given %}").render(Context({"given": given}))

    assert re.findall('href="(.*?)"', shown) == ["/tasks/4"]
    assert "&lt;b&gt;x" in shown and "One" in shown
