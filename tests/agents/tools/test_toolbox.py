import json
import threading

import pytest
from pydantic import BaseModel

from agents.llm import ToolCall
from agents.sandbox import Sandbox
from agents.tools import Tool, Toolbox, WorktreeFiles, reading_tools, shell_tool, writing_tools
from missioncontrol.errors import Refused
from missioncontrol.limits import TOOL_OUTPUT


class Note(BaseModel):
    title: str
    tag: str | None = None


def echo(note):
    if note.title == "no":
        raise Refused("Not that one.")
    return note.title


def calls(*pairs):
    return [ToolCall(str(index), name, json.dumps({"title": title})) for index, (name, title) in enumerate(pairs)]


@pytest.fixture
def toolbox():
    return Toolbox([Tool("echo", "", Note, echo), Tool("submit", "", Note, echo, ends_run=True)])


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "slot").mkdir()

    def run(command, timeout=60):
        tool = shell_tool(Sandbox(tmp_path / "slot", tmp_path / "home"), threading.Event(), timeout)
        return Toolbox([tool]).execute(ToolCall("1", "shell", json.dumps({"command": command})))

    return run


def test_a_schema_drops_titles_but_not_an_argument_named_title(toolbox):
    assert toolbox.specs[0].schema == {
        "type": "object",
        "properties": {"title": {"type": "string"}, "tag": {"type": "string"}},
        "required": ["title"],
    }


def test_the_built_in_tools_take_little_of_a_request(tmp_path):
    files, shell = WorktreeFiles(tmp_path), shell_tool(Sandbox(tmp_path, tmp_path), threading.Event())
    specs = Toolbox([*reading_tools(files), *writing_tools(files), shell]).specs

    assert len(json.dumps([vars(spec) for spec in specs])) < 2000


@pytest.mark.parametrize(
    ("name", "arguments", "correction"),
    [
        ("bash", "{}", "The tools are: echo, submit."),
        ("submit", '{"title": "a', "Invalid JSON"),
        ("submit", '{"title": "\ud800"}', "Not executed"),
        ("submit", "", "title: Field required"),
        ("submit", "[]", "should be an object"),
        ("submit", '{"title": "no"}', "Not that one."),
    ],
)
def test_a_bad_call_gets_a_correction_and_does_not_end_the_run(toolbox, name, arguments, correction):
    output = toolbox.execute(ToolCall("7", name, arguments))

    assert (output.call_id, output.failed, toolbox.ended) == ("7", True, False)
    assert correction in output.text


def test_output_is_bounded_and_storable(toolbox):
    text = toolbox.execute(*calls(("echo", "\0" * 100_000))).text

    assert len(text) < TOOL_OUTPUT + 100 and "cut" in text and "\0" not in text


def test_calls_after_the_end_of_the_run_are_answered_but_not_executed(toolbox):
    outputs = list(toolbox.execute_all(calls(("submit", "no"), ("echo", "a"), ("submit", "b"), ("echo", "c"))))

    assert [output.text[:12] for output in outputs] == ["Not that one", "a", "b", "Not executed"]
    assert toolbox.ended


def test_reads_overlap_each_other_but_not_writes():
    together, written = threading.Barrier(2, timeout=30), []

    def read(note):
        together.wait()
        return f"{note.title}{len(written)}"

    def write(note):
        written.append(note)
        return "written"

    toolbox = Toolbox([Tool("read", "", Note, read, read_only=True), Tool("write", "", Note, write)])
    outputs = toolbox.execute_all(calls(("read", "a"), ("read", "b"), ("write", ""), ("read", "c"), ("read", "d")))

    assert [output.text for output in outputs] == ["a0", "b0", "written", "c1", "d1"]


def test_the_shell_says_how_a_command_ended(shell):
    failure = shell("echo broken >&2; exit 2")

    assert (failure.text, failure.failed) == ("broken\n[exit status 2]", True)
    assert shell("true").text == "[no output]"
    assert shell("sleep 600", timeout=0.1).text == "[killed after 0.1 seconds]"


def test_long_shell_output_is_cut_once(shell):
    text = shell("yes | head -c 1000000; exit 1").text

    assert "970,200 characters cut" in text and text.endswith("[exit status 1]")
