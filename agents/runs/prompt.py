"""The one system prompt. An agent is the same agent whether it executes, reviews, thinks or chats."""

from functools import lru_cache

from django.db.models import Q

from agents.memory.recall import recall
from agents.models import Agent, Project
from agents.tools import Files
from missioncontrol import limits
from missioncontrol.errors import Declined
from missioncontrol.wording import word

REPOSITORY_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md")
INSTRUCTIONS_LIMIT = 32_000
ROSTER_LIMIT = 30


def build_system_prompt(agent: Agent, project: Project | None, *, duties: str, files: Files | None, topic: str) -> str:
    """What rarely changes comes first, so that providers can cache it. `topic` selects the memories."""
    colleagues = Agent.objects.exclude(pk=agent.pk).order_by("pk")
    if project:
        colleagues = colleagues.filter(Q(pk__in=project.agents.values("pk")) | Q(pk=agent.reports_to_id or 0))
    return word(
        "agents/system.txt",
        agent=agent,
        project=project,
        roster=list(colleagues.values("id", "name", "role")[:ROSTER_LIMIT]),
        duties=duties,
        repository_instructions=_repository_instructions(files) if files else "",
        memories=recall(agent, project, topic),
    )


def build_bare_prompt(agent: Agent, duties: str) -> str:
    """Who the agent is and nothing that it knows, for a run with a cap of a few cents."""
    unknown = dict.fromkeys(("project", "roster", "repository_instructions", "memories"))
    return word("agents/system.txt", agent=agent, duties=duties, **unknown)


@lru_cache(maxsize=64)  # A commit's files equal each other and never change. A worktree's are new for each run.
def _repository_instructions(files: Files) -> str:
    for name in REPOSITORY_INSTRUCTIONS:
        try:
            text = files.read(name).decode(errors="replace")
        except Declined:
            continue
        return limits.cut(text.replace("\0", ""), INSTRUCTIONS_LIMIT)
    return ""
