"""System V shared memory for a command under Landlock. PostgreSQL cannot start without a segment."""

import ctypes
import errno
import struct

from agents.sandbox import kernel

PRIVATE, CREATE_NEW, OWNER_ONLY = 0, 0o3000, 0o600
REMOVE, SET, STAT = 0, 1, 2
READ_ONLY = 0o10000
OWNER_OFFSET, LARGEST_RECORD = 4, 256
MOST_SEGMENTS, LARGEST_SEGMENT = 16, 4096


class Segments:
    """Made on the command's behalf. They have no key, so it meets none of the host's, and vanish with it."""

    def __init__(self) -> None:
        self._ids: set[int] = set()

    def create(self, size: int, flags: int, owner: int) -> int:
        if flags & CREATE_NEW != CREATE_NEW or size > LARGEST_SEGMENT or len(self._ids) >= MOST_SEGMENTS:
            raise OSError(errno.EACCES, "Only a few small, new segments can be had.")
        segment = kernel.call("shmget", PRIVATE, size, CREATE_NEW | OWNER_ONLY)
        try:
            record = ctypes.create_string_buffer(LARGEST_RECORD)
            kernel.call("shmctl", segment, STAT, record)
            struct.pack_into("I", record, OWNER_OFFSET, owner)
            kernel.call("shmctl", segment, SET, record)
            # Linux keeps a removed segment usable while anyone has it attached, as this process now does until it dies.
            kernel.attach_segment(segment, READ_ONLY)
        finally:
            kernel.call("shmctl", segment, REMOVE, None)
        self._ids.add(segment)
        return segment

    def require_own(self, segment: int, command: int = STAT) -> None:
        if segment not in self._ids or command not in (REMOVE, STAT):
            raise OSError(errno.EINVAL, "The segment is not the command's own.")
