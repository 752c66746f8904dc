"""The CEO's own tools."""

from textwrap import dedent

import pytest

from agents.access.operations import decide_request, perform
from ceo.telegram.cards import card_of
from chat.conversations import open_briefing
from chat.messages import NewMessage, post_message
from missioncontrol.actor import OPERATOR
from missioncontrol.errors import Forbidden, Invalid, Refused
from missions.tasks.decisions import reject_task
from tests.factories import fresh, make_agent, make_project, make_task

ASK_OVER_MCP = """
    import json, os, sys, urllib.request
    params = {"name": "explain", "arguments": {"about": "task " + sys.argv[1]}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    headers["Authorization"] = "Bearer " + os.environ["MISSIONCONTROL_TOKEN"]
    request = urllib.request.Request(os.environ["MISSIONCONTROL_URL"] + "/mcp", body, headers)
    print(json.load(urllib.request.urlopen(request))["result"]["content"][0]["text"])
"""


@pytest.mark.parametrize(("role", "sees"), [("CEO", True), ("Builder", False)])
def test_a_ceo_that_is_a_program_gets_his_tools_over_mcp_and_nobody_else_does(web, workers, repository, role, sees):
    task = make_task(make_project(repository), "Paint the fence")
    agent = make_agent(role=role, command=f"python3 -c '{dedent(ASK_OVER_MCP)}' {task.pk}", worker_enabled=False)
    briefing = open_briefing(agent, by=OPERATOR)

    post_message(briefing.pk, NewMessage(text="What is it waiting for?"), by=OPERATOR)
    workers.drain()

    reply = briefing.messages.get(author_kind="agent").text
    assert "Paint the fence" in reply if sees else "Paint" not in reply and "explain" in reply


@pytest.mark.parametrize("verdict", ["approve_task", "reject_task"])
def test_a_prepared_verdict_is_for_one_commit_only(workers, repository, verdict):
    project, ceo = make_project(repository, review="human"), make_agent(role="CEO").as_actor()
    make_agent(project, command="echo attempt $MISSIONCONTROL_ATTEMPT > work.txt")
    task = make_task(project)
    workers.drain()
    with pytest.raises(Invalid, match="commit"):
        perform(verdict, {"task": task.pk}, by=ceo)
    late = perform(verdict, {"task": task.pk, "commit": fresh(task).work_commit}, by=ceo).row
    reject_task(task.pk, by=OPERATOR)
    workers.drain()

    with pytest.raises(Refused, match="has changed since you saw it"):
        decide_request(late.pk, approve=True, by=OPERATOR)

    assert (fresh(task).status, task.reviews.count()) == ("in_review", 1)
    timely = perform(verdict, {"task": task.pk, "commit": fresh(task).work_commit[:10]}, by=ceo).row
    assert card_of(timely).diff_commit == fresh(task).work_commit
    decide_request(timely.pk, approve=True, by=OPERATOR)
    assert fresh(task).status == {"approve_task": "merging", "reject_task": "queued"}[verdict]


def test_an_agent_cannot_call_the_ceos_tools_by_name(db):
    for name, arguments in (("look_at_operation", {}), ("explain", {"about": "task 1"})):
        with pytest.raises(Forbidden):
            perform(name, arguments, by=make_agent(name=name).as_actor())
