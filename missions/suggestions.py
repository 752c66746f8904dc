"""Guessing how to set up and check a repository from its files.

Set-up has the network and an empty home; checks have no network. Neither should change a tracked file.
"""

import json
import re
import shlex
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from missions.git import CommitFiles
from missions.manifests import Makefile, look_up, parse_manifest, read_text

PYTHON = ".venv/bin/python"
PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests?)\.py$")
REQUIREMENTS = re.compile(
    r"(requirements([-_.](dev|tests?|testing))?|(dev|tests?)[-_]requirements"
    r"|requirements/(base|common|dev|tests?|testing)|tests?/requirements)\.txt"
)
NEEDS_NETWORK = re.compile(r"\b(docker|podman|tox|nox|curl|wget|install|npm ci|uv sync)\b")
# The first lock file found decides the package manager.
NODE_INSTALLS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "bun.lockb": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
}


@dataclass(frozen=True)
class Suggestion:
    setup_command: str = ""
    check_command: str = ""


def suggest_commands(files: CommitFiles) -> Suggestion:
    """The commands of every language found at the root. One is empty where there is nothing to go on.

    The repository's own `make test` is the better check, as long as it can do without the network.
    """
    paths, makefile = set(files.paths()), Makefile(files)
    recipe = "\n".join(makefile.list_commands(["test"]))
    prefers_make = "test" in makefile.rules and not NEEDS_NETWORK.search(recipe)
    python = _for_python(files, paths, uses_unittest=prefers_make and "unittest" in recipe)
    found = [python, *(suggest(files, paths) for suggest in (_for_node, _for_cargo, _for_go))]
    check = _chain(suggestion.check_command for suggestion in found)
    target = next((name for name in ("test", "check") if name in makefile.rules), None)
    if prefers_make or (target and not check):
        venv = 'PATH="$PWD/.venv/bin:$PATH" ' if python.setup_command else ""
        unattended = "CI=true " if "package.json" in paths else ""
        check = f"{venv}{unattended}make {target}"
    return Suggestion(_chain(suggestion.setup_command for suggestion in found), check)


def _chain(commands: Iterable[str]) -> str:
    return " && ".join(filter(None, commands))


def _for_python(files: CommitFiles, paths: set[str], *, uses_unittest: bool) -> Suggestion:
    project = parse_manifest(files, "pyproject.toml", tomllib.loads)
    requirements = sorted(filter(REQUIREMENTS.fullmatch, paths))
    is_package = "setup.py" in paths or "project" in project or "build-system" in project
    has_tests = any(map(PYTHON_TEST.search, paths))
    is_other_language = not paths.isdisjoint({"package.json", "Cargo.toml", "go.mod"})
    if not (is_package or requirements or "poetry.lock" in paths or (has_tests and not is_other_language)):
        return Suggestion()
    manifests = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", *requirements)
    declared = "\n".join(read_text(files, path) for path in manifests if path in paths)
    uses_django_runner = "manage.py" in paths and "pytest" not in declared and "pytest.ini" not in paths
    runner = ["pytest"] if has_tests and not (uses_django_runner or uses_unittest) else []
    extra = _pick_test_group(look_up(project, "project.optional-dependencies") or _find_setup_extras(files))
    group = _pick_test_group(project.get("dependency-groups"))
    if "uv.lock" in paths:
        options = (f" --extra {extra}" if extra else "") + (f" --group {group}" if group else "")
        steps = [f"uv sync --frozen{options}", "uv pip install pytest" if runner else ""]
    elif "poetry.lock" in paths or look_up(project, "tool.poetry"):
        install = "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction"
        steps = [install + (f" --extras {extra}" if extra else ""), "poetry run pip install pytest" if runner else ""]
    else:
        wanted = ["-e", f".[{extra}]" if extra else "."] if is_package else []
        wanted += [word for path in requirements for word in ("-r", path)]
        wanted += (["--group", group] if group else []) + runner
        upgrade = f"{PYTHON} -m pip install 'pip>=25.1'" if group else ""  # The first pip with --group.
        steps = ["python3 -m venv .venv", upgrade, f"{PYTHON} -m pip install {shlex.join(wanted)}" if wanted else ""]
    check = f"{PYTHON} manage.py test" if uses_django_runner else f"{PYTHON} -m pytest"
    return Suggestion(_chain(steps), check if has_tests else "")


def _pick_test_group(groups: Any) -> str:
    names = groups if isinstance(groups, dict | list) else ()
    return next((name for name in ("test", "tests", "testing", "dev") if name in names), "")


def _find_setup_extras(files: CommitFiles) -> list[str]:
    """Names that follow `extras_require`. pip only warns about an extra that turns out not to exist."""
    text = "\n".join(read_text(files, path).partition("extras_require")[2] for path in ("setup.py", "setup.cfg"))
    return re.findall(r"""(\w+)["']?\s*[:=]""", text)


def _for_node(files: CommitFiles, paths: set[str]) -> Suggestion:
    if "package.json" not in paths:
        return Suggestion()
    install = next((NODE_INSTALLS[name] for name in NODE_INSTALLS if name in paths), "npm install --no-package-lock")
    if install.startswith("yarn") and ".yarnrc.yml" in paths:
        install = "yarn install --immutable"
    package = parse_manifest(files, "package.json", json.loads)
    script = look_up(package, "scripts.test")
    if not isinstance(script, str) or "no test specified" in script:
        return Suggestion(install)
    manager = install.split()[0]
    if manager == "npm" and re.search(r"\baud(it)?\b", str(look_up(package, "scripts.posttest"))):
        # An audit asks the registry, which a check cannot reach.
        return Suggestion(install, "npm run pretest --if-present && CI=true npm test --ignore-scripts")
    # Without CI, some runners wait for edits instead of ending. `bun test` would ignore the script.
    return Suggestion(install, f"CI=true {manager} {'run test' if manager == 'bun' else 'test'}")


def _for_cargo(files: CommitFiles, paths: set[str]) -> Suggestion:
    if "Cargo.toml" not in paths:
        return Suggestion()
    locked = " --locked" if "Cargo.lock" in paths else ""
    return Suggestion(f"cargo fetch{locked}", f"cargo test --workspace --offline{locked}")


def _for_go(files: CommitFiles, paths: set[str]) -> Suggestion:
    return Suggestion("go mod download", "go test ./...") if "go.mod" in paths else Suggestion()
