"""The manual is held to the code."""

import json
import re
import shlex
from pathlib import Path

import pytest
import typer
from django.urls import get_resolver, resolve

from agents.policies import POLICIES
from missioncontrol.celery import app
from missioncontrol.cli import main

ROOT = Path(__file__).parent.parent
PACKAGES = ("agents", "ceo", "chat", "missioncontrol", "missions", "notifications")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CONFIGURATION = (ROOT / "docs/configuration.md").read_text()

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_variables_in_the_manual_are_those_in_the_source():
    source = "".join(file.read_text() for package in PACKAGES for file in (ROOT / package).rglob("*.py"))
    variable = re.compile(r"MISSIONCONTROL_[A-Z_]+")

    assert set(variable.findall(CONFIGURATION)) == set(variable.findall(source))


def test_every_field_of_every_policy_is_listed_with_its_default():
    # A policy is registered when its module is imported.
    assert get_resolver().url_patterns
    app.loader.import_default_modules()
    sections = dict(re.findall(r"^### `(\w+)`\n(.*?)(?=^#|\Z)", CONFIGURATION, re.MULTILINE | re.DOTALL))
    assert set(sections) == set(POLICIES)

    for name, policy in POLICIES.items():
        listed = dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", sections[name], re.MULTILINE))
        assert set(listed) == set(policy.model_fields), name
        for field, default in policy().model_dump(mode="json").items():
            if name != "permissions" and field != "time_zone":  # Two maps, and whatever the host has.
                written = default if default and isinstance(default, str) else json.dumps(default)
                assert listed[field] == f"`{written}`", field


def test_the_readme_lists_every_page():
    table = (ROOT / "README.md").read_text().partition("## Manual")[2]

    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in table] == []


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


@each_page
def test_the_files_that_are_named_exist(page):
    folders = "|".join([*PACKAGES, "scripts", "templates", "tests"])
    named = re.findall(rf"`((?:{folders})/(?:\w+/)*(?:\w+\.\w+)?)`", page.read_text())

    assert [path for path in named if not any((base / path).exists() for base in (ROOT, ROOT / "templates"))] == []


@each_page
def test_the_commands_and_options_that_are_shown_exist(page):
    for line in re.findall(r"(?:^|`|\| )missioncontrol ([a-z][^`\n]*)", page.read_text(), re.MULTILINE):
        command, words = typer.main.get_command(main), shlex.split(line, comments=True)
        while hasattr(command, "commands") and words and words[0] != "…":
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        options = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if re.match(r"--?[a-z]", word)} <= options, line


@each_page
def test_the_endpoints_that_are_named_exist(page):
    unknown = resolve("/api/no-such-endpoint").func
    paths = re.findall(r"[` ](/api/[\w/-]*\w)(?=[`?])", page.read_text())

    assert [path for path in paths if resolve(path.replace("ID", "1")).func == unknown] == []
