"""The rules for one worktree's commands, and the two ways to start one."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from agents.sandbox.backends import backend_name
from agents.sandbox.capture import Result, capture
from agents.sandbox.host import survey_host
from agents.sandbox.launch import Backend, Launch
from agents.sandbox.package_settings import write_cargo_config
from agents.sandbox.process import Process, start_process
from missioncontrol.errors import Invalid
from missioncontrol.limits import TOOL_OUTPUT
from missioncontrol.programs import program


@dataclass(frozen=True)
class Neighbours:
    """How commands reach the services that run beside them."""

    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    network_of: int = 0
    ports: Sequence[int] = ()


@dataclass(frozen=True)
class Sandbox:
    """Commands start in `worktree`, with `home` as their private, lasting HOME.

    `lock_fd` stays open, out of the command's reach, until its last process is dead, even if the caller is killed.
    With `enabled` off nothing is confined, but the environment is still built and the process tree still killed.
    """

    worktree: Path
    home: Path
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    network: bool = False
    read_only: bool = False
    enabled: bool = True
    lock_fd: int | None = None
    neighbours: Neighbours = field(default_factory=Neighbours)
    avoid_root: bool = False  # For a program that refuses to be root.

    @property
    def backend(self) -> Backend:
        return backend_name() if self.enabled else "none"

    def run(
        self,
        command: str,
        *,
        timeout: float,
        idle_timeout: float | None = None,
        stdin: str = "",
        stop: threading.Event | None = None,
        on_output: Callable[[str], None] | None = None,
        limit: int = TOOL_OUTPUT,
        shell: Sequence[str] = ("/bin/sh",),
    ) -> Result:
        """Run a shell command. `on_output` is given all of the output; the result keeps `limit` characters."""
        launch = self._plan([*shell, "-c", command])
        with start_process(launch, self.lock_fd, merge_output=True) as process:
            return capture(
                process, stdin, timeout=timeout, idle_timeout=idle_timeout, stop=stop, on_output=on_output, limit=limit
            )

    @contextmanager
    def spawn(self, argv: Sequence[str]) -> Iterator[Process]:
        """Start a program to talk to over pipes. Leaving the block kills whatever is left of it."""
        with start_process(self._plan(list(argv)), self.lock_fd, merge_output=False) as process:
            yield process

    def _plan(self, argv: list[str]) -> Launch:
        if any("\0" in text for text in (*argv, *self.env, *self.env.values())):
            raise Invalid(command="A command and its environment cannot contain a NUL character.")
        backend, host = self.backend, survey_host()
        worktree, home = self.worktree.resolve(), self.home.resolve()
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if host.cargo_config:
            write_cargo_config(home, host.cargo_config)
        readable = [*host.readable, *(path.resolve() for path in self.readable)]
        writable = [home, *(path.resolve() for path in self.writable)]
        (readable if self.read_only else writable).append(worktree)
        proxies = host.proxies if self.network else {}
        return Launch(
            backend=backend,
            argv=argv,
            cwd=str(worktree),
            env={**host.env, **proxies, "HOME": str(home), **self.env, **self.neighbours.env},
            network=self.network,
            readable=[str(path) for path in readable],
            writable=[str(path) for path in writable],
            links=host.links,
            bwrap=str(program("bwrap")) if backend == "bubblewrap" else "",
            network_of=0 if self.network else self.neighbours.network_of,
            ports=list(self.neighbours.ports),
            avoid_root=self.avoid_root and os.geteuid() == 0,
        )
