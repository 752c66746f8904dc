"""A tool is defined once; a toolbox offers tools to a model and carries out its calls."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from pydantic import BaseModel, Field, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from agents.llm import ToolCall, ToolOutput, ToolSpec
from missioncontrol.errors import Declined
from missioncontrol.limits import TOOL_OUTPUT, cut

PARALLEL_READS = 4
# Annotates an argument that REST takes and a tool's schema leaves out, such as one that only the operator may give.
UNLISTED = Field(json_schema_extra={"x-unlisted": True})


class CompactSchema(GenerateJsonSchema):
    """Every request pays for the schema, so it leaves out titles and the ways to say "optional" twice."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        described.pop("title", None)
        described["properties"] = {
            name: field for name, field in described["properties"].items() if "x-unlisted" not in field
        }
        return described

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        inner = schema["schema"]
        if inner["type"] == "nullable" and schema.get("default") is None:
            return self.generate_inner(inner["schema"])
        return super().default_schema(schema)


@dataclass(frozen=True)
class Tool:
    """`function` takes an instance of `arguments`, and raises Declined to tell the model what went wrong."""

    name: str
    description: str
    arguments: type[BaseModel]
    function: Callable[[Any], str]
    ends_run: bool = False
    read_only: bool = False

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, _schema_of(self.arguments))


@lru_cache(maxsize=256)
def _schema_of(arguments: type[BaseModel]) -> JsonSchemaValue:
    """Tools are made for each run, and building their schemas again would delay its first word."""
    return arguments.model_json_schema(schema_generator=CompactSchema)


class Toolbox:
    def __init__(self, tools: Iterable[Tool]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self.ended = False

    @property
    def specs(self) -> tuple[ToolSpec, ...]:
        return tuple(tool.spec for tool in self._tools.values())

    def execute(self, call: ToolCall) -> ToolOutput:
        try:
            text, failed = self._call(call), False
        except Declined as declined:
            text, failed = str(declined), True
        # PostgreSQL stores neither NUL nor the lone surrogates that stand for bad bytes in a file's name.
        text = cut(text, TOOL_OUTPUT).replace("\0", "\ufffd").encode(errors="replace").decode()
        return ToolOutput(call.id, text, failed)

    def execute_all(self, calls: Iterable[ToolCall]) -> Iterator[ToolOutput]:
        """Answer every call, in order. A call that changes something starts only when its answer is asked for."""
        for read_only, group in itertools.groupby(calls, self._is_read_only):
            batch = list(group)
            if read_only and len(batch) > 1:
                with ThreadPoolExecutor(PARALLEL_READS) as pool:
                    yield from pool.map(self.execute, batch)
            else:
                yield from map(self.execute, batch)

    def _is_read_only(self, call: ToolCall) -> bool:
        tool = self._tools.get(call.name)
        return tool is not None and tool.read_only and not tool.ends_run

    def _call(self, call: ToolCall) -> str:
        if self.ended:
            raise Declined("Not executed: an earlier call ended the run.")
        if (tool := self._tools.get(call.name)) is None:
            raise Declined(f"There is no tool named {call.name!r}. The tools are: {', '.join(self._tools)}.")
        text = tool.function(_parse_arguments(tool, call.arguments))
        if tool.ends_run:
            self.ended = True
        return text


def _parse_arguments(tool: Tool, text: str) -> BaseModel:
    try:
        return tool.arguments.model_validate_json(text.strip() or "{}")
    except ValidationError as error:
        causes = "; ".join(
            f"{'.'.join(map(str, problem['loc'])) or 'arguments'}: {problem['msg']}" for problem in error.errors()
        )
        schema = json.dumps(tool.spec.schema, separators=(",", ":"))
        raise Declined(f"Not executed. {causes}. Call {tool.name} with a JSON object that fits {schema}") from None
