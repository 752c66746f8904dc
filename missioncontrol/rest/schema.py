"""The OpenAPI schema."""

from functools import cache
from typing import Any

from drf_spectacular.contrib.pydantic import PydanticExtension

Json = dict[str, Any]


@cache
def build_schema() -> Json:
    from drf_spectacular.generators import SchemaGenerator

    return SchemaGenerator().get_schema(public=True)


class _InlinedPydantic(PydanticExtension):
    """The library shares nested types by their bare name, so every enumeration called `Kind` would become one."""

    priority = 1

    def get_name(self, auto_schema: Any, direction: str) -> str:
        """As the library's, but without silencing the warning about two classes of one name."""
        return self.target.__name__

    def map_serializer(self, auto_schema: Any, direction: str) -> Json:
        schema = self.target.model_json_schema(mode="validation" if direction == "request" else "serialization")
        return _inline(schema, schema.pop("$defs", {}))


def _inline(part: Any, definitions: Json) -> Any:
    if isinstance(part, list):
        return [_inline(item, definitions) for item in part]
    if not isinstance(part, dict):
        return part
    whole = definitions[part["$ref"].rpartition("/")[2]] | part if "$ref" in part else part
    return {key: _inline(value, definitions) for key, value in whole.items() if key != "$ref"}


def add_errors(result: Json, **_: Any) -> Json:
    """A hook for the generator: any endpoint can answer with an error."""
    text = {"type": "string"}
    fields = {"type": "object", "additionalProperties": text, "description": "With 400: the cause, by field."}
    gate = text | {"description": "With 409: the gate or state that refused."}
    properties = {"detail": text, "code": text, "fields": fields, "gate": gate}
    result["components"]["schemas"]["Error"] = {
        "type": "object",
        "properties": properties,
        "required": ["detail", "code"],
    }
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    for operations in result["paths"].values():
        for operation in operations.values():
            operation["responses"]["4XX"] = {"description": "Nothing was changed.", "content": content}
            if body := operation.get("requestBody"):  # The parser takes any content type, but clients need one.
                body["content"] = {"application/json": next(iter(body["content"].values()))}
    return result
