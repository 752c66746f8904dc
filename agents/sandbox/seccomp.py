"""System call filters for what neither namespaces nor Landlock cover."""

import ctypes
import errno
import os
import socket
import struct

from agents.sandbox import kernel

# A call's number on x86_64, and on aarch64.
NUMBERS = {
    "seccomp": (317, 277),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "connect": (42, 203),
    "listen": (50, 201),
    "sendto": (44, 206),
    "sendmsg": (46, 211),
    "sendmmsg": (307, 269),
    "kill": (62, 129),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "io_uring_setup": (425, 425),
    "shmget": (29, 194),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "semget": (64, 190),
    "semop": (65, 193),
    "semctl": (66, 191),
    "semtimedop": (220, 192),
    "msgget": (68, 186),
    "msgsnd": (69, 189),
    "msgrcv": (70, 188),
    "msgctl": (71, 187),
}
MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # Its column above, and the kernel's name for it.
MACHINE = os.uname().machine

LOAD, AND, JUMP_IF_EQUAL, JUMP_IF_AT_LEAST, JUMP_IF_ANY_BIT, RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
ALLOW, ASK, DENY, MISSING = 0x7FFF0000, 0x7FC00000, 0x50000 | errno.EACCES, 0x50000 | errno.ENOSYS
NUMBER_OFFSET, ARCHITECTURE_OFFSET, ARGUMENTS_OFFSET = 0, 4, 16
X32_CALLS = 0x40000000
SOCKET_TYPE_MASK = 0xF
SET_MODE_FILTER, NEW_LISTENER, WAIT_KILLABLE = 1, 8, 32

Code = list[bytes]


def number_of(name: str) -> int:
    return NUMBERS[name][MACHINES[MACHINE][0]]


def close_namespace_gaps() -> None:
    """Keyrings and sockets to the hypervisor reach through namespaces."""
    if MACHINE in MACHINES:
        _install(_shared_rules() | {"socket": [*_if_argument(0, socket.AF_VSOCK, _answer(DENY)), *_answer(ALLOW)]}, 0)


def restrict_with_broker(*, network: bool, signals: bool) -> int:
    """Refer every connection, shared memory, and `signals` if so asked, to whoever reads the returned descriptor."""
    asked = ["connect", "shmget", "shmat", "shmctl", *([] if network else ["listen"]), *(["kill"] if signals else [])]
    rules = _host_rules(network=network, brokered=True) | {name: _answer(ASK) for name in asked}
    return _install(rules, NEW_LISTENER | WAIT_KILLABLE)


def restrict_without_broker(*, network: bool) -> None:
    """A filter cannot read an address, so every kind of socket that could reach too far is refused."""
    _install(_host_rules(network=network, brokered=False), 0)


def _shared_rules() -> dict[str, Code]:
    # io_uring makes calls that no filter sees.
    return {name: _answer(MISSING) for name in ("add_key", "request_key", "keyctl", "io_uring_setup")}


def _host_rules(*, network: bool, brokered: bool) -> dict[str, Code]:
    """Sockets must be of a kind that reaches nobody without `connect`: no datagrams, and no TCP Fast Open."""
    refuse, allow = _answer(DENY), _answer(ALLOW)
    connected = [*_if_type(socket.SOCK_STREAM, allow), *_if_type(socket.SOCK_SEQPACKET, allow), *refuse]
    tcp = _if_type(
        socket.SOCK_STREAM, [*_if_argument(2, 0, allow), *_if_argument(2, socket.IPPROTO_TCP, allow), *refuse]
    )
    internet = allow if network else [*tcp, *refuse] if brokered else refuse
    rules = _shared_rules() | {name: refuse for name in NUMBERS if name.startswith(("shm", "sem", "msg"))}
    rules["socketpair"] = [*_if_argument(0, socket.AF_UNIX, connected), *refuse]
    rules["socket"] = [
        *_if_argument(0, socket.AF_UNIX, connected if brokered else refuse),
        *_if_argument(0, socket.AF_INET, internet),
        *_if_argument(0, socket.AF_INET6, internet),
        *_if_argument(0, socket.AF_NETLINK, [*_if_argument(2, socket.NETLINK_ROUTE, allow), *refuse]),
        *refuse,
    ]
    if not network:
        for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
            rules[name] = [_load_argument(flags), *_when(JUMP_IF_ANY_BIT, socket.MSG_FASTOPEN, refuse), *allow]
    return rules


def _install(rules: dict[str, Code], flags: int) -> int:
    code = [
        _instruction(LOAD, ARCHITECTURE_OFFSET),
        _instruction(JUMP_IF_EQUAL, MACHINES[MACHINE][1], skip_if_true=1),
        *_answer(MISSING),
        _instruction(LOAD, NUMBER_OFFSET),
        *_when(JUMP_IF_AT_LEAST, X32_CALLS, _answer(MISSING)),
        *(step for name, rule in rules.items() for step in _when(JUMP_IF_EQUAL, number_of(name), rule)),
        *_answer(ALLOW),
    ]
    instructions = ctypes.create_string_buffer(b"".join(code))
    program = struct.pack("HP", len(code), ctypes.addressof(instructions))
    return kernel.call("syscall", number_of("seccomp"), SET_MODE_FILTER, flags, program)


def _if_argument(index: int, value: int, then: Code) -> Code:
    return [_load_argument(index), *_when(JUMP_IF_EQUAL, value, then)]


def _if_type(kind: int, then: Code) -> Code:
    return [_load_argument(1), _instruction(AND, SOCKET_TYPE_MASK), *_when(JUMP_IF_EQUAL, kind, then)]


def _when(test: int, value: int, then: Code) -> Code:
    return [_instruction(test, value, skip_if_false=len(then)), *then]


def _load_argument(index: int) -> bytes:
    return _instruction(LOAD, ARGUMENTS_OFFSET + 8 * index)


def _answer(verdict: int) -> Code:
    return [_instruction(RETURN, verdict)]


def _instruction(operation: int, value: int, *, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_true, skip_if_false, value)
