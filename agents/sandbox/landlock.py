"""Confinement without namespaces: Landlock for files, and a system call filter for the rest."""

import os
import stat
from contextlib import suppress
from pathlib import Path

import py_landlock
from py_landlock import AccessFs, PathBeneathAttr, RulesetAttr, RulesetFd, Scope

from agents.sandbox import kernel, seccomp
from agents.sandbox.launch import Launch

OLDEST_ABI = 3  # Before it, any file could be truncated.
SCOPES_ABI = 6

EVERYTHING = AccessFs(AccessFs.TRUNCATE * 2 - 1)
READ = AccessFs.EXECUTE | AccessFs.READ_FILE | AccessFs.READ_DIR
WRITE = EVERYTHING & ~(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK)
ON_FILES = AccessFs.EXECUTE | AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


def _read_abi() -> int:
    try:
        return py_landlock.get_abi_version()
    except (py_landlock.LandlockError, OSError):
        return 0


ABI = _read_abi()


def confine(launch: Launch) -> int | None:
    """Restrict this process for good. Returns the descriptor for a broker to serve, where one is possible."""
    if ABI < OLDEST_ABI or seccomp.MACHINE not in seccomp.MACHINES:
        raise OSError(f"this {seccomp.MACHINE} kernel has Landlock version {ABI}, and {OLDEST_ABI} is needed")
    brokered = _can_broker()
    scopes = Scope.ABSTRACT_UNIX_SOCKET | Scope.SIGNAL if ABI >= SCOPES_ABI else 0
    ruleset = py_landlock.create_ruleset(RulesetAttr(handled_access_fs=EVERYTHING, scoped=scopes))
    # Landlock itself keeps the memory, environment and descriptors of outside processes closed in /proc.
    for path in ("/proc", *launch.readable):
        with suppress(FileNotFoundError):
            _allow(ruleset, path, READ)
    for path in (*DEVICES, *launch.writable):
        _allow(ruleset, path, WRITE)
    kernel.forbid_new_privileges()
    kernel.become_nobody() if launch.avoid_root else kernel.drop_capabilities()
    py_landlock.restrict_self(ruleset, None)
    if brokered:
        with suppress(OSError):  # A process can have one broker, and WSL and some containers have installed theirs.
            return seccomp.restrict_with_broker(network=launch.network, signals=not scopes)
    seccomp.restrict_without_broker(network=launch.network)
    return None


def hide_abstract_sockets() -> None:
    """Abstract unix sockets, such as X11's, come with the host's network, and no mount can hide them."""
    if ABI >= SCOPES_ABI:
        py_landlock.restrict_self(py_landlock.create_ruleset(RulesetAttr(scoped=Scope.ABSTRACT_UNIX_SOCKET)), None)


def _allow(ruleset: RulesetFd, path: str, rights: AccessFs) -> None:
    fd = os.open(path, os.O_PATH)
    allowed = rights if stat.S_ISDIR(os.fstat(fd).st_mode) else rights & ON_FILES
    py_landlock.add_rule(ruleset, PathBeneathAttr(allowed_access=allowed, parent_fd=fd))
    os.close(fd)


def _can_broker() -> bool:
    """Docker's default profile and Yama's stricter modes forbid reaching into a child."""
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    try:
        os.close(kernel.borrow_descriptor(os.getpid(), 0))
        return not yama.exists() or int(yama.read_text()) < 2
    except OSError:
        return False
