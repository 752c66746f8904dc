"""Every command, from its process's start to its end, against a running instance."""

import shlex
from functools import partial

import typer

from missioncontrol.cli import main
from tests.benchmarks import Figure, milliseconds, p50
from tests.benchmarks.pipeline import OWN_FILE, add_agents, add_project, landing_rate
from tests.fakes.model_server import FakeModelServer, say
from tests.system.instance import Instance

GOAL = 300
# Task 1 has landed, and the agents are stopped. Each line leaves what the next ones need.
SCRIPT = """
stop; status; login; token; why task:1
project list; project show shop; project edit shop --review human
task add Tidy; task list; task show 1; task follow 1; task diff 1; task edit 2 --priority high
task guide 2 Gently; task cancel 2; task retry 2; task revert 1; task import backlog.md
mission add Rewrite; mission list; mission show 1; mission edit 1 --title Revise; mission approve 1; mission cancel 1
routine add Nightly --cron '0 3 * * *'; routine list; routine edit Nightly --cron '0 4 * * *'; routine run Nightly
routine remove Nightly
artifact add backlog.md; artifact list; artifact show 1; artifact bind 1 2
agent add Ada; agent list; agent show Ada; agent edit Ada --role tester; agent token Ada
provider list; provider show 1
policy show; policy set execution_limits max_attempts=4; request list; case list
memory add 'Prefer small commits.'; memory list; memory show 1; memory recall Ada; memory vault
team export; team scorecards; telegram status; resume
"""
# These wait for real work: a clone and a dry run, a model's answer, a trial of the sandbox, a dump.
WORKING = ["project dry-run shop", "provider test 1", "doctor", "backup"]


def measure(folder):
    with Instance(folder / "instance") as instance, FakeModelServer() as model:
        instance.start()
        model.respond(lambda _: say("Yes."))
        instance.post("/api/providers", **model.provider())
        _, project = add_project(instance, folder, "shop", review="none")
        add_agents(instance, project, 1, runtime="command", command=OWN_FILE)
        landing_rate(instance, project, 1)
        (instance.folder / "backlog.md").write_text("- [ ] Add a cart\n- [ ] Add a till\n")
        lines = [line.strip() for line in SCRIPT.strip().replace("\n", ";").split(";")]
        others = [name for name in list_commands() if not any(line.startswith(name) for line in lines + WORKING)]
        for kind, commands in (
            ("commands run in full", lines),
            ("other commands, as far as their help", ["--help", *(f"{name} --help" for name in others)]),
        ):
            taken = {line: time_command(instance, line) for line in commands}
            slowest = max(taken, key=taken.get)
            yield Figure(f"CLI: {len(taken)} {kind}, p50", p50(taken.values()), "ms", GOAL)
            yield Figure(f"CLI: the slowest of these, `{slowest}`", taken[slowest], "ms", GOAL)
        for line in WORKING:
            yield Figure(f"CLI: `{line}`, which waits for its work", time_command(instance, line), "ms", GOAL)


def list_commands():
    for name, command in typer.main.get_command(main).commands.items():
        yield from (f"{name} {verb}".strip() for verb in getattr(command, "commands", [""]))


def time_command(instance, line):
    return milliseconds(partial(instance.cli, *shlex.split(line)), 1)[0]
