"""What a caller hands to a runtime, and what the runtime has to work with."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

from agents.llm import Reply, ToolSpec, UserText
from agents.models import Packet, Run
from agents.money.budgets import ExecutionLimits
from agents.redaction import Redactor
from agents.runs.guidance import Inbox
from agents.runs.leases import Hold
from agents.runs.lifecycle import Outcome
from agents.runs.transcript import Transcript
from agents.sandbox import Sandbox
from agents.tools import Files, Tool
from missioncontrol.wording import word


@dataclass(frozen=True)
class Assignment:
    """`duties` says what this kind of run is for; `turns` is the request, after any earlier conversation.

    `files` can be read. With a writable `sandbox`, its worktree can be changed and commands run in it. `topic`
    selects memories. A run with `conclude_with` is not finished until it has called that tool, or another that ends it.
    """

    duties: str
    turns: Sequence[UserText | Reply]
    topic: str = ""
    files: Files | None = None
    instructions_from: Files | None = None  # Instead of `files`, when an author could have rewritten those.
    sandbox: Sandbox | None = None
    env: dict[str, str] = field(default_factory=dict)
    tools: Sequence[Tool] = ()
    conclude_with: str = ""
    think: bool = False


@dataclass(frozen=True)
class Context:
    run: Run
    hold: Hold
    assignment: Assignment
    system: str
    turns: Sequence[UserText | Reply]
    limits: ExecutionLimits
    transcript: Transcript
    inbox: Inbox
    redact: Redactor

    def store_packet(self, turns: Sequence[UserText | Reply], tools: Sequence[ToolSpec] = ()) -> None:
        stored = [{"role": "assistant" if isinstance(turn, Reply) else "user", "text": turn.text} for turn in turns]
        with self.hold.fenced():
            Packet.objects.create(run=self.run, system=self.system, turns=stored, tools=list(map(asdict, tools)))


Runtime = Callable[[Context], Outcome]


def word_request(system: str, turns: Sequence[UserText | Reply], *, moved_to: str = "", tool: str = "") -> str:
    """The prompt as one text, for a program. `moved_to` is its new worktree, and `tool` the one to conclude with."""
    said = [{"own": isinstance(turn, Reply), "text": turn.text} for turn in turns]
    return word("agents/program_request.txt", system=system, moved_to=moved_to, turns=said, tool=tool)
