"""The OpenAPI schema, laid out for reading."""

from collections import defaultdict
from dataclasses import dataclass

from missioncontrol.rest.schema import Json


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    required: bool
    description: str


@dataclass(frozen=True)
class Endpoint:
    anchor: str
    method: str
    path: str
    description: str
    query: list[Field]
    body: list[Field]
    answers: dict[str, str]


class Reference:
    def __init__(self, schema: Json) -> None:
        self._shapes = schema["components"]["schemas"]
        self._paths = schema["paths"]

    def groups(self) -> dict[str, list[Endpoint]]:
        groups = defaultdict(list)
        for path, operations in self._paths.items():
            for method, operation in operations.items():
                groups[operation["tags"][0]].append(self._describe_endpoint(method, path, operation))
        return dict(groups)

    def objects(self) -> dict[str, list[Field]]:
        """The shapes that answers are made of."""
        sent = {
            self._name(_schema_of(each.get("requestBody"))) for path in self._paths.values() for each in path.values()
        }
        shown = {name: shape for name, shape in self._shapes.items() if not name.startswith("Paginated")}
        return {name: fields for name, shape in shown.items() if name not in sent and (fields := self._fields(shape))}

    def _describe_endpoint(self, method: str, path: str, operation: Json) -> Endpoint:
        query = [
            Field(each["name"], self._name(each["schema"]), each.get("required", False), _summarise(each))
            for each in operation.get("parameters", [])
            if each["in"] == "query"
        ]
        body = self._fields(_schema_of(operation.get("requestBody")))
        answers = {status: self._name(_schema_of(answer)) for status, answer in operation["responses"].items()}
        del answers["4XX"]
        description = operation.get("description", "")
        return Endpoint(operation["operationId"], method.upper(), path, description, query, body, answers)

    def _fields(self, shape: Json) -> list[Field]:
        shape = self._shapes[shape["$ref"].rpartition("/")[2]] if "$ref" in shape else shape
        return [
            Field(name, self._name(field), name in shape.get("required", ()), _summarise(field))
            for name, field in shape.get("properties", {}).items()
        ]

    def _name(self, shape: Json) -> str:
        if "$ref" in shape:
            name = shape["$ref"].rpartition("/")[2]
            if name.startswith("Paginated"):
                return f"page of {self._name(self._shapes[name]['properties']['results']['items'])}"
            return name if "properties" in self._shapes[name] else self._name(self._shapes[name])
        if "enum" in shape:
            return " | ".join('""' if value == "" else str(value) for value in shape["enum"])
        if parts := shape.get("anyOf") or shape.get("oneOf") or shape.get("allOf"):
            return " | ".join(map(self._name, parts))
        if shape.get("type") == "object" and "properties" in shape:
            return f"{{{', '.join(shape['properties'])}}}"
        if "items" in shape:
            return f"list of {self._name(shape['items'])}"
        kinds = shape["format"] if shape.get("format") in ("decimal", "date-time") else shape.get("type", "")
        return " | ".join(kinds) if isinstance(kinds, list) else kinds


def _schema_of(message: Json | None) -> Json:
    contents = list((message or {}).get("content", {}).values())
    return contents[0].get("schema", {}) if contents else {}


def _summarise(field: Json) -> str:
    default = f"Default: {field['default']}." if field.get("default") not in (None, "", []) else ""
    return f"{field.get('description', '')} {default}".strip()
