"""Agents and projects by the ids that a caller gave. An unknown id is an error in the field that held it."""

from collections.abc import Sequence

from agents.models import Agent, Project
from missioncontrol.errors import Invalid


def find_agents(ids: Sequence[int], field: str) -> list[Agent]:
    found = Agent.objects.in_bulk(ids)
    if missing := set(ids) - found.keys():
        raise Invalid(**{field: f"There is no agent {min(missing)}."})
    return [found[agent_id] for agent_id in dict.fromkeys(ids)]


def find_agent(agent_id: int | None, field: str) -> Agent | None:
    return None if agent_id is None else find_agents([agent_id], field)[0]


def find_project(project_id: int | None) -> Project | None:
    if project_id is None:
        return None
    if (project := Project.objects.filter(pk=project_id).first()) is None:
        raise Invalid(project=f"There is no project {project_id}.")
    return project
