"""Makes connections on behalf of a command under Landlock, which cannot tell the command's servers from the host's.

The broker connects the command's socket itself, to its own copy of the address. Were it to check the address and let
the call proceed, another thread of the command could change it in between.
"""

import errno
import fcntl
import ipaddress
import os
import select
import socket
import struct
import threading
from contextlib import suppress
from pathlib import Path

from agents.sandbox import kernel, seccomp
from agents.sandbox.launch import Launch
from agents.sandbox.segments import Segments

RECEIVE, SEND, STILL_WAITING = 0xC0502100, 0xC0182101, 0x40082102
REQUEST = struct.Struct("QIIiIQ6Q")
RESPONSE = struct.Struct("QqiI")
PROCEED = 1
LONGEST_ADDRESS = 128
TCP_LISTEN = "0A"


class Broker(threading.Thread):
    def __init__(self, listener: int, launch: Launch) -> None:
        super().__init__(daemon=True)
        self._listener = listener
        self._launch = launch
        self._own_servers: set[int] = set()
        self._segments = Segments()

    def run(self) -> None:
        waiting = select.poll()
        waiting.register(self._listener, select.POLLIN)
        while waiting.poll()[0][1] != select.POLLHUP:
            request = bytearray(REQUEST.size)
            with suppress(FileNotFoundError, InterruptedError):  # The caller was interrupted or killed.
                fcntl.ioctl(self._listener, RECEIVE, request)
                # A connection may block for minutes.
                threading.Thread(target=self._answer, args=(request,), daemon=True).start()

    def _answer(self, request: bytearray) -> None:
        ticket, thread, _, number, _, _, *arguments = REQUEST.unpack(request)
        value, error, flags = 0, 0, 0
        try:
            if number == seccomp.number_of("kill"):
                _require_own_processes(_as_int(arguments[0]))
                flags = PROCEED
            elif number == seccomp.number_of("shmget"):
                value = self._segments.create(arguments[1], arguments[2], _read_status(thread, "Uid"))
            elif number == seccomp.number_of("shmat"):
                self._segments.require_own(_as_int(arguments[0]))
                flags = PROCEED
            elif number == seccomp.number_of("shmctl"):
                self._segments.require_own(_as_int(arguments[0]), _as_int(arguments[1]))
                flags = PROCEED
            else:
                self._use_socket(ticket, thread, number, arguments)
        except OSError as refusal:
            error = refusal.errno or errno.EACCES
        except (ValueError, OverflowError):
            error = errno.EINVAL
        with suppress(FileNotFoundError):
            fcntl.ioctl(self._listener, SEND, RESPONSE.pack(ticket, value, -error, flags))

    def _use_socket(self, ticket: int, thread: int, number: int, arguments: list[int]) -> None:
        fd = kernel.borrow_descriptor(_read_status(thread, "Tgid"), _as_int(arguments[0]))
        with socket.socket(fileno=fd) as borrowed:
            # Had the caller died, its id might by now be a stranger's.
            fcntl.ioctl(self._listener, STILL_WAITING, struct.pack("Q", ticket))
            if number == seccomp.number_of("listen"):
                self._listen(borrowed, _as_int(arguments[1]))
                return
            with Path(f"/proc/{thread}/mem").open("rb", buffering=0) as memory:
                address = os.pread(memory.fileno(), min(_as_int(arguments[2]), LONGEST_ADDRESS), arguments[1])
            if borrowed.family == socket.AF_UNIX:
                self._connect_to_file(borrowed, thread, address)
                return
            if not self._launch.network:
                self._require_own_server(address)
            kernel.call("connect", fd, address, len(address))

    def _listen(self, server: socket.socket, backlog: int) -> None:
        if server.family != socket.AF_UNIX:
            if not server.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16):
                server.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
            self._own_servers.add(os.fstat(server.fileno()).st_ino)
        server.listen(backlog)

    def _connect_to_file(self, client: socket.socket, thread: int, address: bytes) -> None:
        if not (name := os.fsdecode(address[2:].partition(b"\0")[0])):
            raise OSError(errno.ECONNREFUSED, "An abstract socket could be anyone's.")
        file = os.open(Path(f"/proc/{thread}/cwd", name), os.O_PATH)
        try:
            pinned = Path(f"/proc/self/fd/{file}")
            if not any(map(pinned.readlink().is_relative_to, self._launch.writable)):
                raise OSError(errno.EACCES, "The socket is outside the sandbox.")
            client.connect(str(pinned))
        finally:
            os.close(file)

    def _require_own_server(self, address: bytes) -> None:
        host: ipaddress.IPv4Address | ipaddress.IPv6Address
        if int.from_bytes(address[:2], "little") == socket.AF_INET6:
            host = ipaddress.IPv6Address(address[8:24])
            host = host.ipv4_mapped or host
        else:
            host = ipaddress.IPv4Address(address[4:8])
        if not (host.is_loopback or host.is_unspecified):
            raise OSError(errno.ENETUNREACH, "The command has no network.")
        if (port := int.from_bytes(address[2:4], "big")) in self._launch.ports:
            return
        servers = _find_servers(port)
        if not servers or not servers <= self._own_servers:
            raise OSError(errno.ECONNREFUSED, "The port is not the command's own.")


def _find_servers(port: int) -> set[int]:
    """The inodes of the sockets that listen on a TCP port, at any address."""
    tables = [table.read_text() for table in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if table.exists()]
    rows = (line.split() for table in tables for line in table.splitlines()[1:])
    return {int(row[9]) for row in rows if row[3] == TCP_LISTEN and row[1].endswith(f":{port:04X}")}


def _require_own_processes(target: int) -> None:
    """Keeps a careless `pkill` inside the sandbox on kernels whose Landlock does not."""
    if target == 0:
        return
    # A group's id is that of the process that founded it, and no outsider can join a group in the command's sessions.
    ancestor = abs(target)
    while ancestor > 1:
        try:
            ancestor = _read_status(ancestor, "PPid")
        except FileNotFoundError:
            raise OSError(errno.ESRCH, "No such process.") from None
        if ancestor == os.getpid():
            return
    raise OSError(errno.EPERM, "The process is outside the sandbox.")


def _read_status(pid: int, field: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_bytes().partition(f"\n{field}:".encode())[2].split()[0])


def _as_int(register: int) -> int:
    """A C int, of which the kernel reads only the register's lower half."""
    return int.from_bytes(register.to_bytes(8, "little")[:4], "little", signed=True)
