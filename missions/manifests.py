"""Reading the files that say how a repository is built. One that is missing or malformed says nothing."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from missions.git import CommitFiles

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # In the order in which make looks.
MAKE_VARIABLE = re.compile(r"(?:export\s+)?(\w+)\s*[:?]*=\s*(.*)")
MAKE_RULE = re.compile(r"([^\s#:=][^#:=]*):+([^#;]*);?(.*)")


def parse_manifest(files: CommitFiles, path: str, parse: Callable[[str], Any]) -> dict[str, Any]:
    """A file's top-level table, empty if the file is missing or malformed."""
    try:
        parsed = parse(read_text(files, path))
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def read_text(files: CommitFiles, path: str) -> str:
    return (files.find(path) or b"").decode("utf-8-sig", errors="replace")


def look_up(table: Any, dotted: str) -> Any:
    """The value at `tool.pytest`, say, or None."""
    for key in dotted.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return table


@dataclass
class Rule:
    prerequisites: list[str] = field(default_factory=list)
    recipe: list[str] = field(default_factory=list)


class Makefile:
    """Its plain rules and variables. Includes, patterns and functions are not followed."""

    def __init__(self, files: CommitFiles, folder: str = "", names: Sequence[str] = ()) -> None:
        self.rules: dict[str, Rule] = {}
        self._variables = {"MAKE": "make"}
        paths = (posixpath.normpath(posixpath.join(folder, name)) for name in names or MAKEFILES)
        texts = [text for path in paths if (text := read_text(files, path))]
        text = "\n".join(texts if names else texts[:1])
        current: list[Rule] = []
        for line in text.replace("\\\n", " ").splitlines():
            if variable := MAKE_VARIABLE.match(line):
                self._variables[variable[1]] = variable[2]
            elif match := MAKE_RULE.match(line):
                current = [self.rules.setdefault(target, Rule()) for target in match[1].split()]
                for rule in current:
                    rule.prerequisites += match[2].split()
                    rule.recipe.append(match[3])
            elif line.startswith("\t"):
                for rule in current:
                    rule.recipe.append(line)

    def list_commands(self, targets: Sequence[str]) -> list[str]:
        """What making these targets runs, or with none the first one."""
        pending = list(targets) or [target for target in self.rules if not target.startswith(".")][:1]
        unseen, commands = dict(self.rules), []
        while pending:
            if rule := unseen.pop(pending.pop(), None):
                pending += rule.prerequisites
                commands += [self._expand(line.lstrip(" \t@+-")) for line in rule.recipe]
        return commands

    def _expand(self, line: str) -> str:
        return re.sub(r"\$[({](\w+)[)}]", lambda use: self._variables.get(use[1], f"${use[1]}"), line)
