"""What a slot's set-up was run for, and which files it made."""

import hashlib
import json
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from missions.git.disk import mode_of, read_or_empty, remove, walk, write_durably
from missions.git.worktree import Worktree, as_ignore_pattern

MANIFEST = re.compile(
    r"""(?:^|/)(?:
        pyproject\.toml | setup\.(?:py|cfg) | [^/]*(?:requirements|constraints)[^/]*\.(?:txt|in) | requirements/.*
      | Pipfile | environment\.ya?ml | pixi\.toml | [^/]*\.lock | [^/]*\.lockb | [^/]*[.-]lock\.(?:json|yaml|toml)
      | package\.json | npm-shrinkwrap\.json | pnpm-workspace\.yaml | \.npmrc | \.yarnrc(?:\.yml)? | deno\.jsonc?
      | Cargo\.toml | rust-toolchain(?:\.toml)? | go\.(?:mod|sum|work) | Gemfile | [^/]*\.gemspec | composer\.json
      | pom\.xml | [^/]*\.gradle(?:\.kts)? | libs\.versions\.toml | mix\.exs | [^/]*\.[cf]sproj | Package\.swift
      | pubspec\.yaml | \.(?:python|node|ruby)-version | \.nvmrc | \.tool-versions
    )$""",
    re.VERBOSE,
)


@dataclass
class Record:
    command: str | None = None
    fingerprint: str = ""
    made: list[str] = field(default_factory=list)


class SetupState:
    """Kept beside the worktree, where an agent cannot write. `strict` also remembers every single untracked file."""

    def __init__(self, worktree: Worktree, *, strict: bool) -> None:
        self._worktree = worktree
        self._strict = strict
        self._file = worktree.path.parent / "setup.json"
        self._inventory = worktree.path.parent / "inventory"
        # The untracked paths from before set-up ran. None when an agent may have added some since we looked.
        self._before: set[str] | None = None

    def remove_strays(self) -> None:
        """The last step of a check-out: remove the untracked files that must not carry over to another task."""
        self._before = set()
        if not self._strict:
            self._worktree.clean()
            return
        record = self._load()
        if record.command is not None:
            self._remove_untracked(keep=set(read_or_empty(self._inventory).split("\0")))
            if self._is_current(record, record.command):
                return
            # Installing over the old files would keep a dependency that the manifest no longer names.
            self._file.unlink()
            self._worktree.excludes.unlink(missing_ok=True)
        self._remove_untracked(keep=set())

    def is_needed(self, command: str) -> bool:
        needed = not self._is_current(self._load(), command)
        self._before = None
        if needed:
            self.forget()  # A set-up that fails half-way must not count as the earlier one that succeeded.
        return needed

    def forget(self) -> None:
        self._before = set(self._list_untracked())
        if (record := self._load()).command is not None:
            self._save(Record(made=record.made))

    def mark(self, command: str) -> None:
        untracked = self._list_untracked()
        earlier = set(self._load().made)
        made = [path for path in untracked if path in earlier or not (self._before is None or path in self._before)]
        self._before = None
        write_durably(self._worktree.excludes, "".join(f"{as_ignore_pattern(path)}\n" for path in made))
        if self._strict:
            write_durably(self._inventory, "\0".join(self._walk_untracked(untracked)))
        self._save(Record(command, self._fingerprint(command), made))

    def _is_current(self, record: Record, command: str) -> bool:
        return (
            record.command == command
            and all(mode_of(self._worktree.path / path) for path in record.made)
            and record.fingerprint == self._fingerprint(command)
        )

    def _fingerprint(self, command: str) -> str:
        """A digest of the manifests, and of any file that the command names."""
        named = {os.path.normpath(word) for word in re.findall(r"[\w./-]+", command)}
        if "make" in named:
            named |= {"Makefile", "makefile", "GNUmakefile"}
        paths = self._worktree.list_files("--cached", "--others", "--exclude-standard")
        digests = {
            path: _digest(self._worktree.path / path) for path in paths if path in named or MANIFEST.search(path)
        }
        return hashlib.sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()

    def _list_untracked(self) -> list[str]:
        """Ignored ones included. A folder without tracked files is one entry."""
        return self._worktree.list_files("--others", "--directory")

    def _walk_untracked(self, tops: list[str]) -> Iterator[str]:
        root = self._worktree.path
        start = len(f"{root}/")
        for top in tops:
            yield top
            if stat.S_ISDIR(mode_of(root / top)):
                yield from (entry.path[start:] for entry in walk(root / top))

    def _remove_untracked(self, keep: set[str]) -> None:
        for path in self._walk_untracked(self._list_untracked()):
            if path not in keep:
                remove(self._worktree.path / path)

    def _load(self) -> Record:
        return Record(**json.loads(read_or_empty(self._file) or "{}"))

    def _save(self, record: Record) -> None:
        write_durably(self._file, json.dumps(asdict(record)))


def _digest(path: Path) -> str:
    if not stat.S_ISREG(mode_of(path)):
        return ""
    try:
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except PermissionError:
        return ""
