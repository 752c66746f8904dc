"""A network with nothing but a loopback interface, which several sandboxes can share. Linux only."""

import fcntl
import os
import socket
import struct
from pathlib import Path

from agents.sandbox import kernel

NEW_USERS, NEW_NETWORK = 0x10000000, 0x40000000
SET_INTERFACE_FLAGS, UP = 0x8914, 1


def found() -> None:
    """Move this process into a new one, as the same user."""
    user, group = os.geteuid(), os.getegid()
    kernel.call("unshare", NEW_USERS | NEW_NETWORK)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        Path("/proc/self", name).write_text(text)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))


def join(founder: int) -> None:
    for fd in [os.open(f"/proc/{founder}/ns/{name}", os.O_RDONLY) for name in ("user", "net")]:
        kernel.call("setns", fd, 0)
        os.close(fd)
