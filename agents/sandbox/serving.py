"""Running a project's services for one run or check. Each has a sandbox of its own, on the commands' network."""

import math
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from string import Template

from agents.sandbox.backends import SandboxUnavailable
from agents.sandbox.builtin_services import complete_built_in
from agents.sandbox.capture import Result
from agents.sandbox.host import survey_host
from agents.sandbox.launch import Launch
from agents.sandbox.process import start_process
from agents.sandbox.sandbox import Neighbours, Sandbox
from agents.services import Service
from missioncontrol.programs import install_programs

KEPT_OUTPUT = 6000
LONGEST_PAUSE = 1.0

_ports_in_use: set[int] = set()
_choosing = threading.Lock()


class ServiceFailed(SandboxUnavailable):
    """A service did not become ready. The message holds what it printed."""


@contextmanager
def serving(sandbox: Sandbox, services: Sequence[Service], folder: Path, stop: threading.Event) -> Iterator[Sandbox]:
    """`sandbox`, with the services in its reach. They start in order, keep their data under `folder`, and die with
    the block or with this process. If `stop` is set meanwhile, the rest are not waited for.
    """
    with ExitStack() as stack:
        isolated = sandbox.backend == "bubblewrap" and not sandbox.network
        neighbours = Neighbours(
            network_of=stack.enter_context(_private_network()) if isolated else 0,
            ports=[stack.enter_context(_reserved_port()) for _ in services],
        )
        threads, finished = stack.enter_context(ThreadPoolExecutor(len(services))), threading.Event()
        stack.callback(finished.set)
        for declared, port in zip(services, neighbours.ports, strict=True):
            own = {"PORT": str(port), "PASSWORD": secrets.token_hex(16)}
            service, confined = _confine(declared, replace(sandbox, neighbours=neighbours), folder / declared.name)
            confined = replace(confined, env={**confined.env, **own})
            running = threads.submit(confined.run, service.command, timeout=math.inf, stop=finished, limit=KEPT_OUTPUT)
            if complaint := _wait_until_ready(service, confined, running, stop):
                finished.set()
                raise ServiceFailed(f"The service {service.name} {complaint}\n\n{running.result().output}".strip())
            variables = {name: Template(value).safe_substitute(own) for name, value in service.variables.items()}
            neighbours = replace(neighbours, env={**neighbours.env, **variables})
        yield _with_clients(replace(sandbox, neighbours=neighbours), services)


def _confine(service: Service, sandbox: Sandbox, home: Path) -> tuple[Service, Sandbox]:
    sandbox = replace(sandbox, home=home, readable=[*sandbox.readable, sandbox.home], writable=(), read_only=True)
    return (service, sandbox) if service.command else complete_built_in(service, sandbox)


def _with_clients(sandbox: Sandbox, services: Sequence[Service]) -> Sandbox:
    """With `psql` and `redis-cli`, after whatever the machine has of its own."""
    if all(service.command for service in services):
        return sandbox
    programs = install_programs()
    path = f"{sandbox.env.get('PATH') or survey_host().env['PATH']}{os.pathsep}{programs / 'bin'}"
    neighbours = replace(sandbox.neighbours, env={"PATH": path, **sandbox.neighbours.env})
    return replace(sandbox, readable=[*sandbox.readable, programs], neighbours=neighbours)


def _wait_until_ready(service: Service, sandbox: Sandbox, running: Future[Result], stop: threading.Event) -> str:
    """Returns what went wrong, if anything."""
    deadline, pause = time.monotonic() + service.timeout_seconds, 0.03
    while not wait([running], pause).done:
        patience = max(deadline - time.monotonic(), LONGEST_PAUSE)
        asked = sandbox.run(service.ready, timeout=patience, stop=stop, limit=KEPT_OUTPUT)
        if asked.ok or stop.is_set():
            return ""
        if time.monotonic() > deadline:
            answer = asked.output.strip() or f"exit status {asked.exit_code}"
            return f"was not ready within {service.timeout_seconds} s. Its `ready` command answered: {answer}"
        pause = min(pause * 1.3, LONGEST_PAUSE)
    return f"ended with status {running.result().exit_code} before it was ready. It must stay in the foreground."


@contextmanager
def _private_network() -> Iterator[int]:
    """The id of a process that holds one."""
    holder = Launch("none", ["/bin/sh", "-c", "echo $$; read _"], cwd="/", env={}, founds_network=True)
    with start_process(holder, None, merge_output=True) as process:
        answer = process.stdout.readline().decode().strip()
        if not answer.isdigit():
            raise SandboxUnavailable(f"The services could not be given a network of their own. {answer}")
        yield int(answer)


@contextmanager
def _reserved_port() -> Iterator[int]:
    """A port that is free on the host, and that no other service of this worker is about to take."""
    with _choosing:
        port = next(port for port in iter(_find_free_port, None) if port not in _ports_in_use)
        _ports_in_use.add(port)
    try:
        yield port
    finally:
        _ports_in_use.remove(port)


def _find_free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
