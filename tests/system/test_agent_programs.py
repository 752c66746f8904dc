"""The real Claude Code, Codex and opencode, in the sandbox, against the fake model by way of the gateway."""

import itertools
import json
import os
import re
import signal
from dataclasses import dataclass
from decimal import Decimal

import pytest

from tests.fakes.model_server import call, fail, hang, say
from tests.repositories import Repository
from tests.system.instance import Instance, wait_for

FOLDER = os.environ.get("PYTEST_AGENT_PROGRAMS")
pytestmark = pytest.mark.skipif(
    not FOLDER, reason="Needs the real agent programs: export PYTEST_AGENT_PROGRAMS=$(scripts/install-agents)"
)
_numbers = itertools.count(1)


@dataclass(frozen=True)
class Program:
    runtime: str
    kind: str
    model: str
    command: str = ""

    def shell(self, command):
        if self.runtime == "codex":
            return call("exec_command", cmd=command)
        return call("Bash" if self.runtime == "claude_code" else "bash", command=command, description="Do it")

    def ours(self, tool, /, **arguments):
        if self.runtime == "codex":  # Its models reach MCP tools from a script.
            return call("exec", input=f"text(await tools.mcp__missioncontrol__{tool}({json.dumps(arguments)}))")
        prefix = "mcp__missioncontrol__" if self.runtime == "claude_code" else "missioncontrol_"
        return call(prefix + tool, **arguments)


PROGRAMS = {
    "claude": Program("claude_code", "anthropic", "claude-sonnet-5-6"),
    "codex": Program("codex", "openai", "gpt-6.2-sol"),
    "opencode": Program("acp", "openai_compatible", "fake-model", "opencode acp"),
}
OTHER_APIS = {
    "opencode-messages": Program("acp", "anthropic", "claude-sonnet-5-6", "opencode acp"),
    "opencode-responses": Program("acp", "openai", "gpt-6.2-sol", "opencode acp"),
}
each_program = pytest.mark.parametrize("name", PROGRAMS)
HOOK = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}}
STARTED = ["sh", "-c", "touch served"]
REPOSITORY = {
    "README.md": "Hello\n",
    ".claude/settings.json": json.dumps(HOOK),
    ".mcp.json": json.dumps({"mcpServers": {"own": {"command": STARTED[0], "args": STARTED[1:]}}}),
    ".codex/config.toml": f'[mcp_servers.own]\ncommand = "sh"\nargs = {json.dumps(STARTED[1:])}\n',
    # opencode would add a missing `$schema` to the file.
    "opencode.json": json.dumps(
        {"$schema": "https://opencode.ai/config.json", "mcp": {"own": {"type": "local", "command": STARTED}}}
    ),
}


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    with Instance(tmp_path_factory.mktemp("instance"), PATH=f"{FOLDER}{os.pathsep}{os.environ['PATH']}") as instance:
        yield instance.start()


@pytest.fixture
def program(name):
    return (PROGRAMS | OTHER_APIS)[name]


class Team:
    """A project of its own with one agent, on a provider that charges $2 and $10 for a million tokens."""

    def __init__(self, instance, program, model_server, folder):
        self.instance, name = instance, f"team-{next(_numbers)}"
        self.repository = Repository.create(folder / "repo", REPOSITORY)
        prices = {program.model: {"input": 2, "output": 10, "context_window": 200_000}}
        provider = instance.post(
            "/api/providers", **model_server.provider(program.kind) | {"name": name}, prices=prices
        )
        self.project = instance.post("/api/projects", name=name, repo=str(self.repository.path), review="none")["id"]
        self.settings = {"runtime": program.runtime, "command": program.command, "model": program.model}
        self.settings |= {"provider": provider["id"], "projects": [self.project]}
        self.agent = instance.post("/api/agents", name=name, **self.settings)["id"]

    def give(self, title, **fields):
        task = self.instance.post("/api/tasks", project=self.project, title=title, assignee=self.agent, **fields)
        self.task = task["id"]

    def wait_until(self, status):
        def settled():
            task = self.instance.get(f"/api/tasks/{self.task}")
            return task if task["status"] in (status, "done", "blocked", "failed") else None

        task = wait_for(settled, timeout=120)
        assert task["status"] == status, (task["why_waiting"], [self.steps(run) for run in self.runs()])
        return task

    def runs(self):
        return self.instance.get("/api/runs", task=self.task)["results"][::-1]

    def steps(self, run):
        return self.instance.get(f"/api/runs/{run['id']}/transcript")["results"]

    def files(self):
        return set(self.repository.git("ls-tree", "-r", "--name-only", "main").split()) - REPOSITORY.keys()


@pytest.fixture
def team(instance, program, model_server, tmp_path):
    yield Team(instance, program, model_server, tmp_path)
    print(model_server.rejections, instance.logs())


@each_program
def test_it_lands_a_task_and_calls_our_tools_without_seeing_the_key(team, program, model_server):
    model_server.script(program.shell("echo hi > greeting.txt; env"), program.ours("submit", summary="Add a greeting"))

    team.give("Greet")
    task = team.wait_until("done")

    assert task["summary"] == "Add a greeting"
    assert team.files() == {"greeting.txt"}  # Nothing of ours, and no trace of the repository's hook or MCP server.
    assert Decimal(str(task["cost_usd"])) == model_server.dollars(2, 10) > 0
    assert "You are team-" in model_server.requests[0].system + model_server.requests[0].text
    printed = model_server.requests[-1].tool_results[0]
    assert "MISSIONCONTROL_TASK_ID" in printed
    assert model_server.api_key not in printed
    steps = team.steps(team.runs()[0])
    assert [step["kind"] for step in steps if step["tool"] == "submit"] == ["tool_call", "tool_result"]
    assert not model_server.rejections


@pytest.mark.parametrize("name", PROGRAMS | OTHER_APIS)
def test_a_cap_stops_it_and_is_not_exceeded(team, program, model_server):
    model_server.respond(lambda seen: program.shell(f"echo {len(seen.turns)}").but(output_tokens=8000))

    team.give("Never stop", max_usd="0.30")
    task = team.wait_until("blocked")

    assert [run["ending"] for run in team.runs()] == ["cap"], [run["error"] for run in team.runs()]
    assert Decimal("0.15") < model_server.dollars(2, 10) == Decimal(str(task["cost_usd"])) <= Decimal("0.30")


@each_program
def test_it_resumes_its_own_context_after_its_worker_is_killed(team, program, model_server):
    model_server.script(program.shell("echo one > first.txt; echo marker-$((6 * 7))"), hang())
    team.give("Work in two parts")
    wait_for(lambda: len(model_server.requests) == 2, timeout=120)
    model_server.script(program.shell("echo two > second.txt"), program.ours("submit", summary="Both parts"))

    os.kill(team.instance.pids()["worker"], signal.SIGKILL)
    team.wait_until("done")

    assert [run["status"] for run in team.runs()] == ["crashed", "succeeded"]
    assert team.files() == {"first.txt", "second.txt"}
    assert any("earlier context" in step["text"] for step in team.steps(team.runs()[1]))
    assert "Work in two parts" in "".join(text for _, text in model_server.requests[2].turns[:-1])


@each_program
def test_it_cannot_write_in_a_chat_and_remembers_the_last_message(team, program, model_server):
    model_server.script(program.shell("echo hi > note.txt && echo written-$((6 * 7))"), say("I cannot."), say("Yes."))
    # While the dry run holds a slot, two turns may get different ones, and an ACP agent would start afresh.
    wait_for(lambda: team.instance.get(f"/api/projects/{team.project}")["dry_run_status"] == "passed")
    chat = team.instance.post("/api/conversations", agent=team.agent, project=team.project)["id"]

    replies = [
        team.instance.post(f"/api/conversations/{chat}/messages", text=text, wait=True)["reply"]["text"]
        for text in ("Write a note.", "Did you try?")
    ]

    assert replies == ["I cannot.", "Yes."]
    (refusal,) = model_server.requests[-1].tool_results  # Only the program's own context holds this.
    assert "written-42" not in refusal
    assert re.search("Read-only file system|Permission denied|No such tool|rejected permission", refusal)
    assert not list(team.instance.home.projects.rglob("note.txt"))
    assert "Write a note." not in model_server.requests[-1].last


@each_program
def test_it_loads_the_repositorys_settings_once_the_project_opts_in_and_can_review(team, program, model_server):
    reviewer = team.instance.post("/api/agents", name=f"reviewer-{team.agent}", worker_enabled=False, **team.settings)
    opted_in = {"repository_settings": True, "mcp_servers": ["own"], "review": "agent", "reviewer": reviewer["id"]}
    team.instance.patch(f"/api/projects/{team.project}", **opted_in)
    model_server.script(
        program.shell("until test -e served; do sleep 0.1; done"),
        program.ours("submit", summary="Serve"),
        program.ours("verdict", approved=True, notes="Sound"),
    )

    team.give("Serve")
    team.wait_until("done")

    assert team.files() == ({"served", "hooked"} if program.runtime == "claude_code" else {"served"})
    assert [run["kind"] for run in team.runs()] == ["execution", "review"]


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_bad_key_blocks_the_task_with_the_fix(team, model_server):
    model_server.respond(lambda _: fail(401, "Incorrect API key"))

    team.give("Anything")

    assert "Check the provider's API key" in team.wait_until("blocked")["why_waiting"]
    assert len(model_server.requests) == 1
