"""What an agent may do: by its own overrides, else by its role, else by the default. What is unlisted is denied."""

from enum import StrEnum, auto
from typing import Annotated

from django.db.models import Exists, Q, QuerySet
from pydantic import Field, field_validator

from agents.models import Agent, Project, Run
from agents.policies import Policy
from missioncontrol.actor import Actor
from missioncontrol.errors import Forbidden
from missioncontrol.validation import AnyCase


class Permission(StrEnum):
    CREATE_TASK = auto()
    PROPOSE_MISSION = auto()
    APPROVE_MISSION = auto()
    REMEMBER = auto()
    SEND_MESSAGE = auto()
    CLOSE_THREAD = auto()
    ATTACH_ARTIFACT = auto()
    OVERRIDE_ROUTE = auto()
    RECORD_DECISION = auto()
    ADMINISTER = auto()


class Level(StrEnum):
    ALLOWED = auto()
    REQUESTABLE = auto()
    DENIED = auto()


Grants = dict[Annotated[Permission, AnyCase], Annotated[Level, AnyCase]]


class Permissions(Policy):
    name = "permissions"

    default: Grants = Field(
        {
            Permission.CREATE_TASK: Level.ALLOWED,
            Permission.PROPOSE_MISSION: Level.ALLOWED,
            Permission.REMEMBER: Level.ALLOWED,
            Permission.SEND_MESSAGE: Level.ALLOWED,
            Permission.ATTACH_ARTIFACT: Level.ALLOWED,
            Permission.CLOSE_THREAD: Level.REQUESTABLE,
            Permission.RECORD_DECISION: Level.REQUESTABLE,
        },
        description="For every agent.",
    )
    roles: dict[str, Grants] = Field(
        {
            "ceo": {
                Permission.APPROVE_MISSION: Level.REQUESTABLE,
                Permission.ADMINISTER: Level.REQUESTABLE,
                Permission.OVERRIDE_ROUTE: Level.REQUESTABLE,
                Permission.CLOSE_THREAD: Level.ALLOWED,
            },
            "lead": {Permission.CLOSE_THREAD: Level.ALLOWED},
        },
        description="By role, over the default.",
    )

    @field_validator("roles")
    @classmethod
    def _any_case(cls, roles: dict[str, Grants]) -> dict[str, Grants]:
        return {role.strip().lower(): grants for role, grants in roles.items()}


def levels_of(agent: Agent) -> dict[Permission, Level]:
    policy = Permissions.current()
    granted = policy.default | policy.roles.get(agent.role.lower(), {}) | agent.permissions
    return {permission: Level(granted.get(permission, Level.DENIED)) for permission in Permission}


def level_of(by: Actor, permission: Permission) -> Level:
    if by.agent_id is None or by.granted:
        return Level.ALLOWED
    require_live(by)
    return levels_of(Agent.objects.get(pk=by.agent_id))[permission]


def require(by: Actor, permission: Permission) -> None:
    if level_of(by, permission) != Level.ALLOWED:
        raise Forbidden(f"{by} does not have the permission {permission}.")


def projects_within_reach(agent_id: int | None) -> QuerySet[Project]:
    """Where an agent may look and create work: its own projects, or all of them if it is the CEO."""
    is_ceo = Exists(Agent.objects.filter(pk=agent_id or 0, role__iexact="CEO"))
    return Project.objects.filter(Q(is_ceo) | Q(pk__in=Project.objects.filter(agents=agent_id or 0)))


def require_operator(by: Actor, does: str) -> None:
    """For what no agent can be granted: `require_operator(by, "raises caps")`."""
    if by.is_agent:
        raise Forbidden(f"Only the operator {does}.")


def require_live(by: Actor) -> None:
    """A run that has ended, or has been declared crashed, can change nothing more."""
    if by.run_id and not by.granted and not Run.objects.filter(pk=by.run_id, status=Run.Status.RUNNING).exists():
        raise Forbidden(f"Run {by.run_id} has ended.")
