"""Working out which of a repository's files a shell command runs."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import groupby

from missioncontrol.errors import Refused
from missions.git import CommitFiles
from missions.manifests import Makefile, parse_manifest, read_text

NODE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}
INSTALL_SCRIPTS = {"install", "prepare"}
LAUNCHER = re.compile(
    r"(ba|da|z)?sh|python[\d.]*|node|ruby|perl|php|tsx|deno|source|\.|env|exec|time|timeout|nice|xvfb-run"
    r"|uv|poetry|pipenv|npx|run|if|then|else|do|!|\{"
)
CONFIG_OPTIONS = {"-c", "--config", "--config-file", "--rcfile"}
COMPILED = re.compile(r"\.(c|cc|cpp|cxx|m|mm|s|cu|f\d*)$", re.IGNORECASE)  # To a compiler, `-c` means "do not link".
MAKE_PLACE = re.compile(r"(?:(?P<folder>-C|--directory)|-f|--file|--makefile)=?(?P<value>.*)")
TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__)/|(^|/)(test_[^/]*|tests?|[^/]*[._-](test|spec)s?|[^/]*[a-z]Tests?)\.\w+$"
)


class Reach:
    """What some commands run: programs, scripts, package.json scripts and make targets, and what those run.

    A file that is only an argument, like the tests in `pytest tests/test_a.py`, is ordinary work and is left out.
    """

    def __init__(self, files: CommitFiles) -> None:
        self.programs: set[str] = set()
        self.scripts: set[str] = set()
        self.node_scripts: set[str] = set()
        self._files = files
        self._followed: set[tuple[str, str]] = set()

    def follow(self, command: str, folder: str = "", *, direct: bool = True) -> None:
        if (command, folder) in self._followed:
            return
        self._followed.add((command, folder))
        for words in _split_commands(command):
            if words[0] == "cd":
                folder = posixpath.join(folder, words[-1]) if "$" not in words[-1] else folder
            else:
                self._follow_words(words, folder, direct)

    def _follow_words(self, words: list[str], folder: str, direct: bool) -> None:
        for previous, word in zip(["", *words], words, strict=False):
            option, _, value = word.partition("=")
            if (previous in CONFIG_OPTIONS and not COMPILED.search(word)) or option in CONFIG_OPTIONS:
                self.scripts.add(_locate(folder, value or word))
        for position, word in enumerate(words):
            previous, program = words[position - 1] if position else "", posixpath.basename(word)
            if previous == "-c":
                if words[position - 2].endswith("sh"):
                    self.follow(word, folder, direct=direct)
                return
            if word.startswith("-") or "=" in word or word[:1].isdigit() or LAUNCHER.fullmatch(program):
                continue
            self.programs.add(program)
            if previous == "-m":  # Python prefers a module in the current folder to the installed one.
                module = word.replace(".", "/")
                self.scripts |= {_locate(folder, f"{module}{ending}") for ending in (".py", "/__main__.py")}
            elif program in NODE_MANAGERS or program in {"run-s", "run-p", "npm-run-all"}:
                self._follow_node_scripts(words[position + 1 :], folder)
            elif program == "make" and (word == program or word.startswith("/")):
                self._follow_make(words[position + 1 :], folder)
            elif direct or not TEST_FILE.search(word) or word.endswith(".sh"):
                self._follow_script(_locate(folder, word), folder, is_path="/" in word or position > 0)
            return

    def _follow_script(self, path: str, folder: str, *, is_path: bool) -> None:
        if not is_path or path in self.scripts:
            return
        self.scripts.add(path)
        try:
            text = read_text(self._files, path)
        except Refused:  # Far too large for a shell script.
            return
        if path.endswith(".sh") or re.match(r"#!.*\b(ba|da|z)?sh\b", text):
            self.follow(text, folder, direct=False)

    def _follow_make(self, arguments: list[str], folder: str) -> None:
        names, targets, words = [], [], iter(arguments)
        for word in words:
            if option := MAKE_PLACE.fullmatch(word):
                value = option["value"] or next(words, "")
                if option["folder"]:
                    folder = _locate(folder, value)
                else:
                    names.append(value)
            elif not (word.startswith("-") or "=" in word or word.isdigit()):
                targets.append(word)
        self.scripts |= {_locate(folder, name) for name in names}
        for command in Makefile(self._files, folder, names).list_commands(targets):
            self.follow(command, folder, direct=False)

    def _follow_node_scripts(self, arguments: list[str], folder: str) -> None:
        installs = not arguments or not {"ci", "i", "install"}.isdisjoint(arguments)
        names = {*arguments, *(INSTALL_SCRIPTS if installs else ())}
        self.node_scripts |= names
        scripts = parse_manifest(self._files, _locate(folder, "package.json"), json.loads).get("scripts")
        for name, command in scripts.items() if isinstance(scripts, dict) else ():
            if any(fnmatchcase(name, f"{hook}{wanted}") for wanted in names for hook in ("", "pre", "post")):
                self.node_scripts.add(name)
                self.follow(str(command), folder, direct=False)


def _locate(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _split_commands(script: str) -> Iterator[list[str]]:
    """The words of each simple command in some shell text."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        try:
            words = list(lexer)
        except ValueError:  # A quotation that goes on over several lines.
            words = line.split()
        for is_separator, group in groupby(words, key=lambda word: not word.strip(";&|()")):
            if not is_separator:
                yield list(group)
