"""Chooses the strongest sandbox that works on this machine, by trying it."""

import os
import sys

from agents.sandbox.capture import capture
from agents.sandbox.launch import Backend, Launch
from agents.sandbox.process import start_process
from agents.sandbox.toolchains import find_system
from missioncontrol.errors import Declined
from missioncontrol.programs import program

BACKENDS: tuple[Backend, ...] = ("sandbox-exec",) if sys.platform == "darwin" else ("bubblewrap", "landlock")
FIXES = {
    "bubblewrap": "allow unprivileged user namespaces (in Docker: --security-opt seccomp=unconfined)",
    "landlock": "use Linux 6.2 or newer with Landlock enabled",
    "sandbox-exec": "start Mission Control outside any other sandbox",
}

# Only success is remembered, so that a passing shortage of memory or processes does not last until a restart.
_working: dict[str, Backend] = {}


class SandboxUnavailable(Declined):
    """No sandbox works here. The message says why, and what to do."""


def backend_name() -> Backend:
    """The sandbox in use. MISSIONCONTROL_SANDBOX names the only one to try."""
    forced = os.environ.get("MISSIONCONTROL_SANDBOX", "")
    if forced not in _working:
        _working[forced] = _choose(forced)
    return _working[forced]


def _choose(forced: str) -> Backend:
    candidates = [name for name in BACKENDS if forced in ("", name)]
    if not candidates:
        raise SandboxUnavailable(f"MISSIONCONTROL_SANDBOX is {forced!r}. Unset it, or use {' or '.join(BACKENDS)}.")
    failures = []
    for name in candidates:
        if (failure := _try(name)) is None:
            return name
        failures.append(f"{name}: {failure}")
    raise SandboxUnavailable(
        f"Commands cannot be sandboxed on this machine ({'; '.join(failures)}). "
        f"To fix it, {', or '.join(FIXES[name] for name in candidates)}, or turn the sandbox off for the project."
    )


def _try(backend: Backend) -> str | None:
    system = find_system()
    launch = Launch(
        backend=backend,
        argv=["/bin/sh", "-c", ":"],
        cwd="/",
        env={},
        readable=[str(path) for path in system.paths],
        links=system.outside_links(),
        bwrap=str(program("bwrap")) if backend == "bubblewrap" else "",
    )
    with start_process(launch, None, merge_output=True) as process:
        result = capture(process, "", timeout=60)
    return None if result.ok else result.output.strip() or f"exit status {result.exit_code}"
