"""The team that ships with Mission Control."""

from functools import cache
from importlib.resources import files

from django.db import transaction

from agents.access.permissions import require_operator
from agents.models import Agent, Project
from agents.team_files import Entry, Imported, import_team, read_team
from missioncontrol.actor import SYSTEM, Actor
from missioncontrol.database import lock_until_commit
from missioncontrol.queue import wake_waiting_work
from notifications.events import record_event
from notifications.kinds import Kind

CEO_ROLE = "CEO"


@cache
def list_starters() -> list[Entry]:
    return read_team(files("agents").joinpath("starter_team.yaml").read_text(encoding="utf-8"))


@transaction.atomic
def hire_starter_team(project: Project | None = None, *, by: Actor) -> Imported:
    """Hire those who are missing, and put them all on the project. Nothing else about an existing agent changes."""
    require_operator(by, "hires agents")
    lock_until_commit("team")
    present = {entry["name"]: agent for entry in list_starters() if (agent := _find(entry))}
    missing = [dict(entry) for entry in list_starters() if entry["name"] not in present]
    for entry in missing:
        if manager := present.get(entry.get("reports_to")):
            entry["reports_to"] = manager.name
        entry["projects"] = [project.name] if project else []
    hired = import_team(missing, by=by)
    for agent in present.values():
        if project and not agent.projects.contains(project):
            agent.projects.add(project)
            record_event(Kind.AGENT_SAVED, f"Put {agent} on {project}.", about=agent, by=by)
            hired.changed.append(agent.name)
        else:
            hired.unchanged.append(agent.name)
    wake_waiting_work()
    return hired


def ensure_ceo() -> Agent:
    """The agent whose role is CEO. If there is none, the starter team's is hired alone."""
    entry = next(entry for entry in list_starters() if entry["role"] == CEO_ROLE)
    if ceo := _find(entry):
        return ceo
    with transaction.atomic():
        lock_until_commit("team")
        if _find(entry) is None:
            import_team([entry], by=SYSTEM)
    return ensure_ceo()


def _find(entry: Entry) -> Agent | None:
    """The agent in this one's place, also after the operator has renamed it."""
    agents = Agent.objects.order_by("pk")
    ceo = agents.filter(role__iexact=CEO_ROLE).first() if entry["role"] == CEO_ROLE else None
    return (
        ceo
        or agents.filter(name__iexact=entry["name"]).first()
        or agents.filter(identity=entry["identity"].strip()).first()
    )
