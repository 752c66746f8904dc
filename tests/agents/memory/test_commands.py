import json

from tests.doors.test_commands import cli, pytestmark  # noqa: F401
from tests.factories import make_agent


def test_memories_from_the_command_line(cli, shop, tmp_path, workers):  # noqa: F811
    make_agent(shop, name="Joe")
    number = json.loads(cli("memory", "add", "Ship small.", "-a", "joe", "-p", "shop", "--json").output)["id"]
    assert "Joe in Shop" in cli("memory", "list", "--search", "small").output
    assert cli("memory", "recall", "Joe").output == "Nothing.\n"

    assert "Joe in every project" in cli("memory", "edit", number, "--project", "", "--text", "Ship less.").output
    assert "Ship less." in cli("memory", "recall", "Joe", "shipping").output
    assert "Memories/Ship small.md" in cli("memory", "show", number).output
    assert f"{tmp_path}/Mission Control" in cli("memory", "vault", tmp_path).output

    cli("memory", "remove", number)
    assert cli("memory", "list").output == "No memories.\n"
    workers.drain()


def test_teams_from_the_command_line(cli, shop, tmp_path):  # noqa: F811
    assert "Miles Carter, Chad" in cli("team", "starter").output
    (file := tmp_path / "team.yaml").write_text(cli("team", "export").output, encoding="utf-8-sig", newline="\r\n")
    assert cli("team", "import", file).output.startswith("Unchanged")

    assert "dry run" in cli("team", "import", "-", "--dry-run", input="agents: [{name: Bo}]").output
    assert "Bo\n" not in cli("team", "export").output
    file.write_text("agents: []", encoding="utf-16")
    assert "not UTF-8" in cli("team", "import", file, status=1).output
