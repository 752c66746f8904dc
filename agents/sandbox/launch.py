"""What a supervisor is asked to run."""

from dataclasses import dataclass, field
from typing import Literal

Backend = Literal["bubblewrap", "landlock", "sandbox-exec", "none"]


@dataclass(frozen=True)
class Launch:
    """`readable` and `writable` hold real paths; `links` maps the symlinks that lead to them to their targets."""

    backend: Backend
    argv: list[str]
    cwd: str
    env: dict[str, str]
    network: bool = False
    readable: list[str] = field(default_factory=list)
    writable: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    bwrap: str = ""
