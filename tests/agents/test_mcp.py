"""The MCP endpoint, as the official client sees it."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from agents.access.tokens import create_token
from agents.models import AdminRequest
from missioncontrol.actor import OPERATOR
from missions.models import Task
from tests.factories import make_agent, make_project, make_provider, make_task
from tests.fakes.model_server import say
from tests.repositories import Repository


def token_for(agent):
    return create_token(agent=agent, by=OPERATOR)[1]


@asynccontextmanager
async def over_http(web, token, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=90, trust_env=False) as http,
        Client(streamable_http_client(f"{web}/mcp", http_client=http), **options) as client,
    ):
        yield client


def over_stdio(web, token, **options):
    env = {"MISSIONCONTROL_URL": web, "MISSIONCONTROL_TOKEN": token}
    env["MISSIONCONTROL_HOME"] = os.environ["MISSIONCONTROL_HOME"]
    program = StdioServerParameters(command=sys.executable, args=["-m", "missioncontrol", "mcp"], env=env)
    return Client(program, **options)


async def use(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.content[0].text


async def look(client, tool, /, **arguments):
    return json.loads(await use(client, tool, **arguments))


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("connect", [over_http, over_stdio])
def test_a_token_gets_its_agents_tools_and_permissions(web, repository, connect, mode):
    project = make_project(repository)
    token = token_for(make_agent(project, permissions={"remember": "denied", "propose_mission": "requestable"}))

    async def work():
        async with connect(web, token, mode=mode) as client:
            names = {tool.name for tool in (await client.list_tools()).tools}
            assert {"create_task", "list_tasks", "wait_for_deliveries"} <= names
            assert not names & {"remember", "cancel_task", "submit", "verdict"}
            assert "Created" in await use(client, "create_task", project=project.pk, title="Mend the gate")
            assert "Pending" in await use(client, "propose_mission", project=project.pk, title="Rebuild")
            assert (await client.call_tool("remember", {"text": "Anything"})).is_error
            assert "title" in (await client.call_tool("create_task", {})).content[0].text

    asyncio.run(work())

    assert Task.objects.get().title == "Mend the gate"
    assert AdminRequest.objects.get().operation == "propose_mission"


def test_a_revoked_or_missing_token_is_refused(web):
    row, token = create_token(agent=make_agent(), by=OPERATOR)
    row.delete()

    for headers in ({}, {"Authorization": f"Bearer {token}"}):
        assert httpx2.post(f"{web}/mcp", json={}, headers=headers, trust_env=False).status_code == 401


def test_an_agent_sees_only_its_own_projects(web, api, repository, tmp_path):
    own, other = make_project(repository), make_project(Repository.create(tmp_path / "other", {"a": "b"}))
    token = token_for(make_agent(own, worker_enabled=False))
    mine, theirs = make_task(own, "Paint the fence"), make_task(other, "Paint the shed")
    for project in (own, other):
        api.post("/api/missions", project=project.pk, title=f"Tidy {project}", steps=["Sweep"])
        api.post("/api/operations/remember", project=project.pk, text=f"Paint dries slowly in {project}")

    async def work():
        async with over_http(web, token) as client:
            assert [project["id"] for project in (await look(client, "list_team"))["projects"]] == [own.pk]
            assert [task["id"] for task in await look(client, "list_tasks", text="paint", status="queued")] == [mine.pk]
            assert (await look(client, "read_task", id=mine.pk))["title"] == "Paint the fence"
            assert (await client.call_tool("read_task", {"id": theirs.pk})).is_error
            (mission,) = await look(client, "list_missions")
            assert (await look(client, "read_mission", id=mission["id"]))["steps"][0]["title"] == "Sweep"
            (memory,) = await look(client, "search_memories", words="slowly paint")
            assert memory["project"] == own.pk

    asyncio.run(work())


def test_an_outside_agent_holds_an_exchange_with_a_built_in_one_in_a_channel(web, api, workers, model_server):
    make_provider(model_server)
    inside, outside = make_agent(name="Ada"), make_agent(name="Visitor")
    channel = api.post("/api/conversations", kind="channel", title="Design", members=[inside.pk])["id"]
    token = token_for(outside)
    model_server.script(say("Port 4011."))
    workers.start()

    async def work():
        async with over_http(web, token) as client:
            assert [each["id"] for each in await look(client, "list_channels")] == [channel]
            assert (await client.call_tool("read_messages", {"conversation": channel})).is_error
            await use(client, "join_channel", conversation=channel)
            asking = {"conversation": channel, "text": "Which port?", "intent": "request", "targets": [inside.pk]}
            await use(client, "send_message", **asking)

            (delivery,) = await look(client, "wait_for_deliveries", seconds=60)
            assert (delivery["message"]["text"], delivery["message"]["intent"]) == ("Port 4011.", "response")
            assert await look(client, "wait_for_deliveries", seconds=0) == [delivery]
            await use(client, "acknowledge_delivery", delivery=delivery["id"])
            assert await look(client, "wait_for_deliveries", seconds=0) == []
            messages = await look(client, "read_messages", conversation=channel)
            assert [message["text"] for message in messages[:2]] == ["Port 4011.", "Which port?"]

    asyncio.run(work())

    assert "Which port?" in model_server.requests[0].last
