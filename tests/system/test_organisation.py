"""From a think cycle to a note in the vault, through the real processes, with only the approval done by hand."""

import json
import re
from decimal import Decimal

from tests.fakes.model_server import call, say

STEPS = ["Write one.txt", "Write two.txt", "Write three.txt"]


def act_as_the_team(seen):
    first_turn = len(seen.turns) == 1
    if "verdict" in seen.tool_names:
        return call("verdict", approved=True, notes="As asked.")
    if "propose_mission" in seen.tool_names:
        return call("propose_mission", title="Count to three", steps=STEPS) if first_turn else say("It cannot count.")
    name = re.match(r"# Task \d+: Write (\S+)", seen.turns[0][1])[1]
    return (
        call("shell", command=f"echo *.txt > seen; mv seen {name}")
        if first_turn
        else call("submit", summary=f"Wrote {name}.")
    )


def test_a_think_cycle_leads_to_three_commits_and_a_note(instance, model_server, repository):
    model_server.respond(act_as_the_team)
    post = instance.post
    prices = {"fake-model": {"input": 3, "output": 15}}
    provider = post("/api/providers", **model_server.provider("openai_compatible"), prices=prices)["id"]
    project = post("/api/projects", name="Shop", repo=str(repository.path), check_command="sh check.sh")["id"]
    member = {"projects": [project], "provider": provider, "model": "fake-model"}
    post("/api/agents", name="Chad", type="lead", worker_enabled=False, think_interval_minutes=1440, **member)
    post("/api/agents", name="Tony", max_concurrent_runs=3, **member)
    post("/api/agents", name="Rita", role="reviewer", **member)

    [proposal] = instance.wait_for(lambda: instance.get("/api/missions", status="proposed")["results"])
    assert repository.log() == ["Start"]
    instance.cli("mission", "approve", proposal["id"])
    [note] = instance.wait_for(lambda: list((instance.home.path / "vault" / "Missions").glob("*.md")), timeout=120)

    mission = json.loads(instance.cli("mission", "show", proposal["id"], "--json").stdout)
    assert mission["status"] == "completed"
    assert repository.log() == [*reversed(STEPS), "Start"]
    assert repository.read("three.txt") == "one.txt two.txt\n"
    assert any(
        "Done before this: Write two.txt" in seen.last and "Wrote two.txt." in seen.last
        for seen in model_server.requests
    )
    commits = repository.git("log", "-3", "--format=%h", "--abbrev=12").split()
    assert all(text in note.read_text() for text in ("[[Shop]]", "[[Chad]]", "[[Tony]]", *commits))
    [thought] = [run for run in instance.get("/api/runs")["results"] if run["kind"] == "think"]
    assert Decimal(mission["cost_usd"]) + Decimal(thought["cost_usd"]) == model_server.dollars(3, 15)
