"""The Linux calls that Python's standard library lacks."""

import ctypes
import os
import signal
import struct
import sys

PR_SET_PDEATHSIG = 1
PR_SET_SECUREBITS = 28
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
PR_CAP_AMBIENT, AMBIENT_RAISE = 47, 2
NO_SETUID_FIXUP = 4
DAC_OVERRIDE = 1
NOBODY = 65534
CAPABILITY_VERSION = 0x20080522
PIDFD_OPEN = 434
PIDFD_GETFD = 438

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: object) -> int:
    """Call the C library, raising OSError on failure."""
    words = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def adopt_orphans() -> None:
    if sys.platform == "linux":
        call("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    if sys.platform == "linux":
        call("prctl", PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def forbid_new_privileges() -> None:
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def drop_capabilities(kept: int = 0) -> None:
    header = ctypes.create_string_buffer(struct.pack("Ii", CAPABILITY_VERSION, 0))
    call("capset", header, struct.pack("3I12x", kept, kept, kept))


def become_nobody() -> None:
    """Stop being root, and keep only the right to pass file modes, which root's private folders need."""
    call("prctl", PR_SET_SECUREBITS, NO_SETUID_FIXUP, 0, 0, 0)
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    drop_capabilities(kept=1 << DAC_OVERRIDE)
    call("prctl", PR_CAP_AMBIENT, AMBIENT_RAISE, DAC_OVERRIDE, 0, 0)
    die_with_parent()  # A change of user cancels it.


def attach_segment(segment: int, flags: int) -> None:
    _libc.shmat.restype = ctypes.c_long
    call("shmat", segment, None, flags)


def borrow_descriptor(pid: int, fd: int) -> int:
    """A duplicate of another process's descriptor."""
    handle = call("syscall", PIDFD_OPEN, pid, 0)
    try:
        return call("syscall", PIDFD_GETFD, handle, fd, 0)
    finally:
        os.close(handle)
