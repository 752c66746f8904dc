"""Noticing changes that could make the checks lie, or steer the agents who come after."""

import configparser
import json
import posixpath
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fnmatch import translate
from typing import Any

from agents.models import Project
from agents.services import read_services
from missions.command_reach import TEST_FILE, Reach
from missions.git import Change, Clone, CommitFiles
from missions.manifests import look_up, parse_manifest

CI = """/.github/workflows /.github/actions /.gitlab-ci.yml /.gitlab/ci /.ci /.circleci /.buildkite /.travis.yml
    /.drone.yml /.woodpecker* /.forgejo /.gitea /azure-pipelines.yml /bitbucket-pipelines.yml Jenkinsfile CODEOWNERS
    /.pre-commit-config.yaml /.husky /.githooks"""
AGENT_INSTRUCTIONS = """AGENTS.md AGENTS.override.md CLAUDE.md CLAUDE.local.md GEMINI.md .claude .codex .agents .cursor
    .cursorrules .windsurfrules .opencode opencode.json* .mcp.json /.github/copilot-instructions.md"""
TEST_RUNNERS = """conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py .coveragerc
    sitecustomize.py usercustomize.py jest.config.* vitest.config.* vitest.workspace.* playwright.config.*
    cypress.config.* karma.conf.* ava.config.* .mocharc* .nycrc* .c8rc* .taprc .npmrc .rspec phpunit.xml*
    **/.cargo/config* nextest.toml"""
PROTECTED = f"{CI} {AGENT_INSTRUCTIONS} {TEST_RUNNERS}".split()

# In these files only some sections decide what the checks do. The rest, such as dependencies, is ordinary work.
SECTIONS = {
    "pyproject.toml": """tool.pytest tool.coverage tool.tox tool.hatch.envs tool.pdm.scripts tool.poe
        project.entry-points.pytest11""",
    "setup.cfg": "tool:pytest pytest tox:tox testenv coverage:run coverage:report aliases",
    "package.json": "jest mocha ava tap nyc c8 vitest",
    "Cargo.toml": "test lib.test lib.doctest lib.harness package.autotests workspace.default-members workspace.exclude",
}
TOOL_FILES = {
    "ruff": "ruff.toml .ruff.toml",
    "mypy": "mypy.ini .mypy.ini",
    "flake8": ".flake8",
    "eslint": "eslint.config.* .eslintrc* .eslintignore",
    "tsc": "tsconfig*.json",
    "make": "Makefile GNUmakefile *.mk",
    "just": "justfile .justfile",
}
TEST_DEFINITION = re.compile(
    r"""\s*(?:
        (?:async\s+)?def\s+(test\w*)
      | func\s+(?:\([^)]*\)\s*)?((?:Test|Fuzz|test)\w*)
      | (?:it|test|specify)(?:\.(?:only|serial|concurrent))?\s*\(?\s*(?:"([^"]+)"|'([^']+)'|`([^`]+)`)
    )""",
    re.VERBOSE,
)
TEST_ATTRIBUTE = re.compile(r"\s*(#\[(\w+::)?test\b|@Test\b|\[(Fact|Test|Theory)\b)")
FUNCTION = re.compile(r"\b(?:fn|fun|void|Task)\s+(\w+)")


def protected_changes(project: Project, clone: Clone, base: str, work: str) -> list[str]:
    """The changed paths that only the operator may approve."""
    before, after = clone.files(base), clone.files(work)
    reach = Reach(before)
    for command in (project.check_command, project.setup_command):
        reach.follow(command)
    for service in read_services(project.services):
        reach.follow(service.command)
        reach.follow(service.ready)
    tools = [name for program in reach.programs for name in TOOL_FILES.get(program, "").split()]
    protected = _compile([*PROTECTED, *tools, *project.protected_paths])
    return [
        change.path
        for change in clone.changes(base, work)
        if change.path in reach.scripts
        or protected(change.path)
        or _read_sections(before, change.path, reach) != _read_sections(after, change.path, reach)
    ]


def deleted_tests(changes: list[Change], diff: str) -> list[str]:
    """Removed test files, and removed test functions as `path: name`. One that only moved is not listed."""
    renamed = set(re.findall(r"^rename from (.*)$", diff, re.MULTILINE))
    files = [c.path for c in changes if c.status == "D" and TEST_FILE.search(c.path) and c.path not in renamed]
    files += [
        old
        for old, new in re.findall(r"^rename from (.*)\nrename to (.*)$", diff, re.MULTILINE)
        if _is_hidden_by_rename(old, new)
    ]
    added = Counter(name for _, name in _list_tests(diff, "+"))
    functions = []
    for path, name in _list_tests(diff, "-"):
        added[name] -= 1
        if added[name] < 0 and path not in files:
            functions.append(f"{path}: {name}")
    return files + functions


def _is_hidden_by_rename(old: str, new: str) -> bool:
    return any(TEST_FILE.search(part(old)) and not TEST_FILE.search(part(new)) for part in (str, posixpath.basename))


def _list_tests(diff: str, side: str) -> Iterator[tuple[str, str]]:
    """The tests that one side of a patch defines, with the file that each was in."""
    path, in_hunk, marked = "", False, False
    for line in diff.split("\n"):
        if line.startswith(("diff --git ", "@@")):
            in_hunk, marked = line.startswith("@@"), False
        elif not in_hunk:
            path = line[4:].strip('"\t').removeprefix("a/") if line.startswith("--- ") else path
        elif line.startswith((side, " ")):
            changed, code = line.startswith(side), line[1:]
            marked = marked or bool(TEST_ATTRIBUTE.match(code))
            if marked and (function := FUNCTION.search(code)):
                marked = False
                yield path, function[1]  # Even as context: it then counts on each side that has its attribute.
            elif changed and (test := TEST_DEFINITION.match(code)):
                yield path, next(filter(None, test.groups()))


def _compile(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Globs as in .gitignore: one without a slash matches at any depth, and a folder covers all that is in it.

    Case is ignored, as some file systems ignore it.
    """
    globs = []
    for pattern in (pattern.strip().rstrip("/").lower() for pattern in patterns):
        rooted = "/" + pattern.removeprefix("./").lstrip("/") if "/" in pattern else f"*/{pattern}"
        globs += [f"{glob}{tail}" for glob in {rooted, rooted.replace("/**/", "/")} for tail in ("", "/*") if pattern]
    expression = re.compile("|".join(map(translate, globs)))
    return lambda path: bool(expression.match(f"/{path.lower()}"))


def _read_sections(files: CommitFiles, path: str, reach: Reach) -> dict[str, Any]:
    name = posixpath.basename(path)
    if name not in SECTIONS:
        return {}
    parsers: dict[str, Callable[[str], Any]] = {".toml": tomllib.loads, ".json": json.loads, ".cfg": _parse_ini}
    table = parse_manifest(files, path, parsers[posixpath.splitext(name)[1]])
    tools = reach.programs.intersection(TOOL_FILES)
    keys = [*SECTIONS[name].split(), *tools, *(f"tool.{tool}" for tool in tools)]
    sections = {key: look_up(table, key) for key in keys}
    if name == "package.json" and isinstance(scripts := table.get("scripts"), dict):
        names = {f"{hook}{script}" for script in {"test", *reach.node_scripts} for hook in ("", "pre", "post")}
        sections |= {f"scripts.{script}": scripts.get(script) for script in names}
    return {key: value for key, value in sections.items() if value is not None}


def _parse_ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(error) from error
    return {name: dict(parser[name]) for name in parser.sections()}
