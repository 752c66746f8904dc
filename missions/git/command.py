"""The one place where git is started: no prompts, no hooks, a time limit and bounded output."""

import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from missioncontrol.database import release_connection
from missioncontrol.limits import cut
from missions.git.errors import GitError, MustWait

TIME_LIMIT = 300
TRANSFER_TIME_LIMIT = 1800
SLOW_AFTER = 2
STDERR_BYTES = 64 * 1024

SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.fsync": "committed,reference",
    "core.fsyncMethod": "batch",
    "core.quotePath": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "protocol.ext.allow": "never",
    "safe.bareRepository": "all",
    "submodule.recurse": "false",
}
ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
WITHOUT_OPERATOR_CONFIG = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "XDG_CONFIG_HOME": os.devnull,  # Git reads `ignore` and `attributes` from there even without a global config.
}
# The variables that say how to reach a remote. Any other, such as GIT_DIR, would redirect our calls.
OPERATOR_VARIABLES = ("GIT_CONFIG_", "GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_", "GIT_ALLOW_PROTOCOL")


def as_text(data: bytes) -> str:
    """Text that can be stored and shown, whatever bytes a path or a file held."""
    return data.decode(errors="backslashreplace").replace("\0", "\\x00")


def join_paths(paths: Iterable[bytes]) -> bytes:
    return b"".join(path + b"\0" for path in paths)


@dataclass(frozen=True)
class Output:
    status: int
    data: bytes
    stderr: str
    truncated: bool

    @property
    def line(self) -> str:
        return os.fsdecode(self.data).removesuffix("\n")

    @property
    def fields(self) -> list[bytes]:
        return self.data.split(b"\0")[:-1]

    @property
    def reason(self) -> str:
        lines = (line.removeprefix("fatal: ").removeprefix("error: ") for line in self.stderr.splitlines())
        said = " ".join(line.strip() for line in lines if line.strip() and not line.startswith("hint:"))
        return cut(said, 2000) or f"it ended with status {self.status}."


@dataclass(frozen=True)
class Git:
    """Runs git in one folder.

    `as_operator` lets the operator's own configuration apply, for their repository and their credentials.
    Git inherits `lock_fd`, so a git that outlives a killed worker keeps the lock until it is done.
    `when_slow` is called once if git is still running after a moment.
    """

    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)
    as_operator: bool = False
    lock_fd: int | None = None
    when_slow: Callable[[], None] | None = None

    def with_env(self, **env: str) -> "Git":
        return replace(self, env={**self.env, **env})

    def run(
        self,
        *args: str,
        stdin: bytes | IO[bytes] | None = None,
        ok: Collection[int] | None = (0,),
        limit: int | None = None,
        seconds: float = TIME_LIMIT,
        into: IO[bytes] | None = None,
    ) -> Output:
        """Raise unless the exit status is in `ok` (None allows any). Git is stopped once it prints `limit` bytes."""
        import git  # A fifth of a second that most processes never need.

        release_connection()
        with ExitStack() as stack:
            if isinstance(stdin, bytes):
                data, stdin = stdin, stack.enter_context(tempfile.TemporaryFile())
                stdin.write(data)
            if stdin:
                stdin.seek(0)
            env = {**ENVIRONMENT, **({} if self.as_operator else WITHOUT_OPERATOR_CONFIG), **self.env}
            # A session of its own has no terminal to prompt on, and can be stopped with all that it started.
            options: dict[str, Any] = {"start_new_session": True, "istream": stdin}
            options["pass_fds"] = [] if self.lock_fd is None else [self.lock_fd]
            handle: Any = git.Git().execute(self._command(args, env), as_process=True, env=env, **options)
            try:
                output = self._collect(handle.proc, limit, seconds, into)
            except TimeoutError:
                raise MustWait(f"git {args[0]} did not finish within {seconds:g} seconds.") from None
            finally:
                _stop(handle.proc)
        if ok is not None and output.status not in ok:
            raise GitError(f"git {args[0]} failed: {output.reason}")
        return output

    def _command(self, args: Iterable[str], env: Mapping[str, str]) -> list[str]:
        allowed = OPERATOR_VARIABLES if self.as_operator else ()
        inherited = [name for name in os.environ if name.startswith("GIT_") and not name.startswith(allowed)]
        unset = [f"-u{name}" for name in inherited if name not in env]  # GitPython can only add variables.
        settings = [word for name, value in {**SETTINGS, **self.settings}.items() for word in ("-c", f"{name}={value}")]
        return [*(["env", *unset] if unset else []), "git", "-C", str(self.folder), *settings, *args]

    def _collect(self, process: Any, limit: int | None, seconds: float, into: IO[bytes] | None) -> Output:
        started, when_slow = time.monotonic(), self.when_slow
        data, errors = bytearray(), bytearray()
        with selectors.PollSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ, into.write if into else data.extend)
            selector.register(process.stderr, selectors.EVENT_READ, errors.extend)
            while selector.get_map():
                ended = process.poll() is not None
                ready = selector.select(0 if ended else 0.25)
                if ended and not ready:
                    break  # A lingering ssh master or credential cache may hold the pipes open.
                for key, _ in ready:
                    if chunk := os.read(key.fd, 65536):
                        key.data(chunk)
                    else:
                        selector.unregister(key.fileobj)
                del errors[:-STDERR_BYTES]
                if limit is not None and len(data) > limit:
                    return Output(0, bytes(data[:limit]), as_text(bytes(errors)), truncated=True)
                if time.monotonic() - started > seconds:
                    raise TimeoutError
                if when_slow and time.monotonic() - started > SLOW_AFTER:
                    when_slow()
                    when_slow = None
        return Output(process.wait(), bytes(data), as_text(bytes(errors)), truncated=False)


def _stop(process: Any) -> None:
    """Ask first, because git then removes its lock files."""
    if process.poll() is None:
        process.terminate()
        try:
            process.wait(2)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.stdout.close()
    process.stderr.close()
