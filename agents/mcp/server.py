"""Translating MCP's two tool methods. Importing this loads the mcp library, which is large."""

import json
from functools import partial
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from agents.access.operations import tools_for, tools_outside_a_run
from agents.llm import ToolCall, ToolOutput
from agents.models import Run
from agents.tools import Toolbox
from missioncontrol import limits
from missioncontrol.actor import Actor
from missioncontrol.database import in_thread
from missioncontrol.wording import word

VERSION = version("missioncontrol")


async def answer(scope: Any, receive: Any, send: Any, *, by: Actor) -> None:
    server: Server[Any] = Server(
        "missioncontrol",
        version=VERSION,
        instructions=None if by.run_id else word("agents/mcp_instructions.txt", by=by),
        on_list_tools=partial(_list_tools, by),
        on_call_tool=partial(_call_tool, by),
    )
    # One for each request, because Daphne sends no lifespan events in which to run a lasting one.
    manager = StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=limits.REQUEST_BYTES
    )
    async with manager.run():
        await manager.handle_request(scope, receive, send)


async def _list_tools(by: Actor, *_: Any) -> types.ListToolsResult:
    specs = await in_thread(lambda: _toolbox(by).specs)
    tools = [types.Tool(name=spec.name, description=spec.description, input_schema=spec.schema) for spec in specs]
    return types.ListToolsResult(tools=tools)


async def _call_tool(by: Actor, _: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
    output = await in_thread(_execute, by, ToolCall("", params.name, json.dumps(params.arguments or {})))
    return types.CallToolResult(content=[types.TextContent(text=output.text)], is_error=output.failed)


def _execute(by: Actor, call: ToolCall) -> ToolOutput:
    return _toolbox(by).execute(call)


def _toolbox(by: Actor) -> Toolbox:
    if by.run_id is None:
        return Toolbox(tools_outside_a_run(by))
    run = Run.objects.select_related("agent").get(pk=by.run_id)
    toolbox = Toolbox(tools_for(run))
    toolbox.ended = bool(run.conclusion)
    return toolbox
