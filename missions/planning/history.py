"""A finished mission's story, as a note in the vault."""

from django.db.models import F
from django.utils import timezone

from agents.memory.notes import link_to, write_note
from agents.models import Memory
from agents.policies import Locale
from missioncontrol.wording import dollars, word
from missions.models import Mission


def write_history(mission: Mission) -> None:
    """A mission that is resumed and ends again rewrites its note. One that never had a task leaves none."""
    steps = list(mission.steps.exclude(task=None).select_related("task__author").annotate(report=F("task__result")))
    if not steps:
        return
    body = word(
        "missions/history.md",
        mission=mission,
        project=link_to(mission.project),
        proposer=link_to(mission.proposer) if mission.proposer else mission.created_by,
        date=timezone.localdate(timezone=Locale.current().zone).isoformat(),
        cost=dollars(mission.cost_usd),
        steps=[
            (step, step.task, link_to(step.task.author) if step.task and step.task.author else "") for step in steps
        ],
    )
    # Notes outlive the database, and a fresh one starts its ids from 1 again.
    key = f"mission:{mission.pk}:{mission.created_at:%Y%m%d%H%M%S%f}"
    write_note(Memory.Kind.MISSION, mission.title, body, mission.project, key)
