"""Reading a commit's files without checking them out."""

import posixpath
from dataclasses import dataclass, field

from missioncontrol.errors import Refused
from missions.git.command import Git, as_text
from missions.git.errors import MustWait

FILE_BYTES = 32 * 1024 * 1024
SEARCH_BYTES = 4 * 1024 * 1024
SEARCH_MATCHES = 200
SEARCH_LINE = 400
SEARCH_SECONDS = 30


@dataclass(frozen=True)
class CommitFiles:
    """The tracked files of one commit. A symlink reads as its target's name, so nothing outside is reachable."""

    _git: Git = field(compare=False)
    commit: str

    def paths(self) -> list[str]:
        return [as_text(path) for path in self._git.run("ls-tree", "-r", "-z", "--name-only", self.commit).fields]

    def find(self, path: str) -> bytes | None:
        """The file's content, or None when the commit has no such file."""
        if "\0" in path:
            return None
        name = f"{self.commit}:{posixpath.normpath(path)}"
        output = self._git.run("cat-file", "blob", name, ok=(0, 128), limit=FILE_BYTES)
        if output.truncated:
            raise Refused(f"{path} is larger than {FILE_BYTES // 2**20} MB, which is too large to read.")
        return None if output.status else output.data

    def read(self, path: str) -> bytes:
        content = self.find(path)
        if content is None:
            raise Refused(self._explain_missing(posixpath.normpath(path)))
        return content

    def search(self, pattern: str) -> list[str]:
        """Matching lines of text files as `path:line:text`. A last entry says so if there were more."""
        if not pattern or "\0" in pattern:
            raise Refused("Give a regular expression to search for.")
        arguments = ("grep", "-I", "-n", "-P", "-e", pattern, self.commit)
        try:
            output = self._git.run(*arguments, ok=None, limit=SEARCH_BYTES, seconds=SEARCH_SECONDS)
        except MustWait:
            raise Refused("The search took too long. Try a simpler pattern.") from None
        if output.status not in (0, 1):
            raise Refused(f"That pattern cannot be searched for: {output.reason}")
        lines = [line for line in output.data.split(b"\n", SEARCH_MATCHES) if line]
        matches = [as_text(line).removeprefix(f"{self.commit}:") for line in lines[:SEARCH_MATCHES]]
        matches = [match if len(match) <= SEARCH_LINE else f"{match[:SEARCH_LINE]}…" for match in matches]
        if output.truncated or len(lines) > SEARCH_MATCHES:
            matches.append("[… more matches cut; narrow the pattern …]")
        return matches

    def _explain_missing(self, path: str) -> str:
        paths = self.paths()
        if path == "." or any(other.startswith(f"{path}/") for other in paths):
            return f"{path} is a folder. Name a file in it."
        namesakes = [other for other in paths if posixpath.basename(other).lower() == posixpath.basename(path).lower()]
        hint = f"Did you mean {' or '.join(namesakes[:3])}?" if namesakes else "Paths start at the repository's root."
        return f"There is no tracked file {path}. {hint}"
