"""What a supervisor is asked to run."""

from dataclasses import dataclass, field
from typing import Literal

Backend = Literal["bubblewrap", "landlock", "sandbox-exec", "none"]


@dataclass(frozen=True)
class Launch:
    """`readable` and `writable` hold real paths; `links` maps the symlinks that lead to them to their targets.

    Without `network`, a command can still reach its services: in the private network that the process `network_of`
    founded, or under Landlock at `ports`.
    """

    backend: Backend
    argv: list[str]
    cwd: str
    env: dict[str, str]
    network: bool = False
    readable: list[str] = field(default_factory=list)
    writable: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    bwrap: str = ""
    founds_network: bool = False
    network_of: int = 0
    ports: list[int] = field(default_factory=list)
    avoid_root: bool = False
