"""Real git repositories that stand in for the operator's."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "LC_ALL": "C",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_EDITOR": "true",
    "GIT_AUTHOR_NAME": "Operator",
    "GIT_AUTHOR_EMAIL": "operator@example.com",
    "GIT_COMMITTER_NAME": "Operator",
    "GIT_COMMITTER_EMAIL": "operator@example.com",
}


def write_files(folder, files):
    """Write text or bytes; None deletes. A file that starts with `#!` is made executable."""
    for name, content in files.items():
        path = Path(folder, name)
        if content is None:
            path.unlink()
            continue
        data = content.encode() if isinstance(content, str) else content
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        if data.startswith(b"#!"):
            path.chmod(0o755)


@dataclass
class Repository:
    path: Path
    branch: str = "main"

    @classmethod
    def create(cls, path, files, branch="main"):
        repository = cls(Path(path), branch)
        repository.path.mkdir(parents=True, exist_ok=True)
        repository.git("init", "--quiet", "--template=", f"--initial-branch={branch}")
        repository.commit(files, "Start")
        return repository

    def git(self, *args, check=True):
        """What git printed, without the last newline."""
        return self._run(*args, check=check).removesuffix("\n")

    def commit(self, files, message="Change"):
        """Commit just these files (None deletes one), and return the commit."""
        write_files(self.path, files)
        if files:
            self.git("--literal-pathspecs", "add", "--force", "--", *files)
        self.git("commit", "--quiet", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def read(self, path):
        """The file's text at the tip of the branch."""
        return self._run("cat-file", "blob", f"refs/heads/{self.branch}:{path}")

    def tip(self):
        return self.git("rev-parse", f"refs/heads/{self.branch}")

    def log(self):
        """The branch's subjects, newest first."""
        return self.git("log", "--format=%s", f"refs/heads/{self.branch}").splitlines()

    def _run(self, *args, check=True):
        result = subprocess.run(["git", "-C", self.path, *args], env=ENVIRONMENT, capture_output=True)
        assert not (check and result.returncode), f"git {args} failed: {result.stderr.decode()}"
        return os.fsdecode(result.stdout)
