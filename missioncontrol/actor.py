"""Who is acting. Every function that changes something is told, checks it, and records it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Actor:
    """`run_id` is set when an agent acts from inside a run; `granted` when the operator approved this very call."""

    kind: Literal["operator", "agent", "system"]
    name: str
    agent_id: int | None = None
    run_id: int | None = None
    granted: bool = False

    def __str__(self) -> str:
        return self.name

    @property
    def is_agent(self) -> bool:
        return self.kind == "agent"


OPERATOR = Actor("operator", "the operator")
SYSTEM = Actor("system", "Mission Control")
