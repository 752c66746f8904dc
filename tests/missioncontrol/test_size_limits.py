"""The limits on input that the manual states, at the API. Those on an agent's output are tested with the runtimes."""

import pytest

from agents.access.operations import OPERATIONS
from missioncontrol import limits
from tests.factories import make_project


@pytest.mark.parametrize(
    ("path", "field", "limit", "rest"),
    [
        ("/api/tasks", "title", limits.TITLE, {}),
        ("/api/tasks", "description", limits.DESCRIPTION, {"title": "Long"}),
        ("/api/missions", "description", limits.DESCRIPTION, {"title": "Long"}),
        ("/api/artifacts", "content", limits.ARTIFACT_BYTES, {"title": "Long"}),
        ("/api/agents", "identity", limits.DESCRIPTION, {"name": "Long"}),
    ],
)
def test_input_at_its_limit_is_taken_and_one_more_is_refused_by_name(api, repository, path, field, limit, rest):
    if path != "/api/agents":
        rest = rest | {"project": make_project(repository).pk}

    refusal = api.send("post", path, **rest, **{field: "x" * (limit + 1)})

    assert (refusal.status_code, list(refusal.json()["fields"])) == (400, [field])
    assert len(refusal.content) < 1000
    api.post(path, **rest, **{field: "x" * limit})


def test_a_secret_too_long_for_a_commands_environment_is_refused(api, repository):
    path = f"/api/projects/{make_project(repository).pk}"
    refusal = api.send("patch", path, secrets={"KEY": "x" * (limits.SECRET_BYTES + 1)})
    assert "KEY" in refusal.json()["fields"]["secrets"]


def test_every_text_that_an_agent_can_send_to_an_operation_has_a_limit():
    unlimited = {
        f"{name}.{field}"
        for name, operation in OPERATIONS.items()
        for field, schema in operation.arguments.model_json_schema()["properties"].items()
        for option in (schema, schema.get("items", {}), *schema.get("anyOf", []))
        if option.get("type") == "string" and not option.keys() & {"maxLength", "enum", "const", "pattern"}
        if not field.endswith("usd")
    }
    assert unlimited == {"attach_artifact.content"}  # Measured in bytes, once decoded.
