"""A task becomes a commit, through the real processes and over HTTP alone."""

import json
import shlex
from decimal import Decimal

import pytest

from tests.fakes.model_server import call, say


def wait_until_closed(instance, task):
    def closed():
        now = instance.get(f"/api/tasks/{task['id']}")
        return now if now["status"] in ("done", "failed", "blocked") else None

    return instance.wait_for(closed)


@pytest.mark.parametrize("kind", ["anthropic", "openai", "openai_compatible"])
def test_a_change_lands_through_each_wire_format(shared_instance, model_server, repository, kind):
    post = shared_instance.post
    prices = {"fake-model": {"input": 2, "output": "10.5"}}
    provider = post("/api/providers", **model_server.provider(kind), prices=prices)["id"]
    project = post("/api/projects", name=kind, repo=str(repository.path), check_command="sh check.sh")["id"]
    for role in ("builder", "reviewer"):
        post("/api/agents", name=f"{kind} {role}", role=role, projects=[project], provider=provider, model="fake-model")
    model_server.script(
        call("shell", command="touch broken feature"),
        call("submit", summary="First try."),
        call("shell", command="rm broken"),
        call("submit", summary="Added the feature."),
        call("verdict", approved=True, notes="Good."),
    )

    task = wait_until_closed(shared_instance, post("/api/tasks", project=project, title="Add the feature"))

    assert (task["status"], task["merged_commit"]) == ("done", repository.tip())
    assert repository.git("show", "--name-only", "--format=").split() == ["feature"]
    assert Decimal(task["cost_usd"]) == model_server.dollars(2, Decimal("10.5"))
    runs = shared_instance.get("/api/runs", task=task["id"])["results"]
    assert [(run["kind"], run["status"]) for run in runs] == [
        ("review", "succeeded"),
        *[("execution", "succeeded")] * 2,
    ]


def test_commands_write_and_review_a_change_with_tokens_that_die_with_their_runs(shared_instance, repository):
    post = shared_instance.post
    curl = 'curl -s -H "Authorization: Bearer $MISSIONCONTROL_TOKEN" "$MISSIONCONTROL_URL"/api'
    author = (
        f"{curl}/tasks/$MISSIONCONTROL_TASK_ID > task.json;"
        f"{curl}/tasks/$MISSIONCONTROL_TASK_ID/approve -d '' > own.json;"
        "echo $MISSIONCONTROL_TOKEN > token"
    )
    verdict = shlex.quote(json.dumps({"approved": True}))
    reviewer = f"! touch tampered && test -e task.json && {curl}/operations/verdict -d {verdict}"
    critic = post("/api/agents", name="critic", runtime="command", command=reviewer)["id"]
    project = post("/api/projects", name="commands", repo=str(repository.path), reviewer=critic)["id"]
    post("/api/agents", name="author", runtime="command", command=author, projects=[project])

    task = wait_until_closed(shared_instance, post("/api/tasks", project=project, title="Read the task"))

    assert task["status"] == "done", task["why_waiting"]
    assert json.loads(repository.read("task.json"))["title"] == "Read the task"
    assert json.loads(repository.read("own.json"))["code"] == "forbidden"
    dead = {"Authorization": f"Bearer {repository.read('token').strip()}"}
    assert shared_instance.api.get(f"/api/tasks/{task['id']}", headers=dead).status_code == 401


def test_the_chat_command_streams_a_reply_and_goes_on_with_the_conversation(shared_instance, model_server):
    provider = shared_instance.post("/api/providers", **model_server.provider("anthropic") | {"name": "chat"})["id"]
    shared_instance.post("/api/agents", name="Talker", provider=provider, model="fake-model")
    model_server.script(say('Noted. [ACTION:REMEMBER text="Releases are cut on Fridays." scope="me"]'), say("Fridays."))

    first = shared_instance.cli("chat", "talker", input="We release on Fridays.")
    second = json.loads(shared_instance.cli("chat", "talker", "When?", "--continue", "--json").stdout)

    assert (first.stdout.strip(), "Created" in first.stderr) == ("Noted.", True)
    assert (second["status"], second["text"]) == ("completed", "Fridays.")
    assert len(shared_instance.get(f"/api/conversations/{second['conversation']}/messages")["results"]) == 4
