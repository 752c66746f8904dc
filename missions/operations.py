"""What agents, routines and admin requests can do with tasks and missions."""

from agents.access.operations import Done, operation
from agents.access.permissions import Permission
from agents.models import Run
from missioncontrol.actor import OPERATOR, Actor
from missioncontrol.validation import Input, Text
from missions import (
    artifacts,
    lookups,  # noqa: F401  It registers its operations.
)
from missions.planning import cycles, planner, undoing
from missions.planning import decisions as mission_decisions
from missions.planning import factory as mission_factory
from missions.tasks import decisions, factory

CREATES_WORK = (Run.Kind.EXECUTION, Run.Kind.CHAT)


class AboutTask(Input):
    task: int
    note: Text = ""


class AboutMission(Input):
    mission: int
    note: Text = ""


@operation("create_task", permission=Permission.CREATE_TASK, offered_in=CREATES_WORK)
def create_task(arguments: factory.NewTask, by: Actor) -> Done:
    """Queue a separate piece of work. The project defaults to the current one."""
    task = factory.create_task(arguments, by=by)
    return Done(f"Created {task}.", task)


@operation("retry_task", permission=Permission.ADMINISTER, offered_in=[Run.Kind.CHAT])
def retry_task(arguments: AboutTask, by: Actor) -> Done:
    """Retry a blocked, failed or cancelled task. The note goes to its author."""
    task = decisions.retry_task(arguments.task, note=arguments.note, by=by)
    return Done(f"Retried {task}.", task)


@operation("cancel_task", permission=Permission.ADMINISTER, offered_in=[Run.Kind.CHAT])
def cancel_task(arguments: AboutTask, by: Actor) -> Done:
    """Cancel a task, stopping its run."""
    task = decisions.cancel_task(arguments.task, note=arguments.note, by=by)
    return Done(f"Cancelled {task}.", task)


@operation(
    "propose_mission",
    permission=Permission.PROPOSE_MISSION,
    offered_in=[Run.Kind.THINK, Run.Kind.CHAT],
    offered_if=lambda run: not planner.is_planning(run),
)
def propose_mission(arguments: mission_factory.NewMission, by: Actor) -> Done:
    """Propose work of several steps for approval. Each step becomes a task that lands as one commit.

    The project defaults to the current one. Without steps, its lead plans it.
    """
    mission = mission_factory.propose_mission(arguments, by=by)
    return Done(f"Proposed {mission}. {mission.why_waiting or 'It is approved.'}", mission)


@operation("plan_mission", permission=None, offered_in=[Run.Kind.THINK], offered_if=planner.is_planning, ends_run=True)
def plan_mission(arguments: planner.Plan, by: Actor) -> Done:
    """Hand in the mission's steps, which start at once. Ends your run."""
    mission = planner.plan_mission(arguments, by=by)
    return Done(f"Planned {mission}.", mission)


@operation("think", permission=Permission.ADMINISTER)
def think(arguments: cycles.ThinkRequest, by: Actor) -> Done:
    """Have an agent look over a project, or each of its projects, and propose missions."""
    first, *_ = thoughts = cycles.think_now(arguments, by=by)
    return Done(f"{first.agent} will think about {', '.join(str(thought.project) for thought in thoughts)}.", first)


@operation("approve_mission", permission=Permission.APPROVE_MISSION, offered_in=[Run.Kind.CHAT])
def approve_mission(arguments: AboutMission, by: Actor) -> Done:
    """Approve a proposed mission, which starts its work."""
    mission = mission_decisions.approve_mission(arguments.mission, note=arguments.note, by=by)
    return Done(f"Approved {mission}.", mission)


@operation("reject_mission", permission=Permission.APPROVE_MISSION, offered_in=[Run.Kind.CHAT])
def reject_mission(arguments: AboutMission, by: Actor) -> Done:
    """Reject a proposed mission. The note says why."""
    mission = mission_decisions.reject_mission(arguments.mission, note=arguments.note, by=by)
    return Done(f"Rejected {mission}.", mission)


@operation("cancel_mission", permission=Permission.ADMINISTER, offered_in=[Run.Kind.CHAT])
def cancel_mission(arguments: AboutMission, by: Actor) -> Done:
    """Cancel a mission and its unfinished tasks."""
    mission = mission_decisions.cancel_mission(arguments.mission, note=arguments.note, by=by)
    return Done(f"Cancelled {mission}.", mission)


@operation("retry_mission", permission=Permission.ADMINISTER)
def retry_mission(arguments: AboutMission, by: Actor) -> Done:
    """Retry the steps that made a mission fail."""
    mission = mission_decisions.retry_mission(arguments.mission, note=arguments.note, by=by)
    return Done(f"Resumed {mission}.", mission)


@operation("revert_task", permission=Permission.ADMINISTER, offered_in=[Run.Kind.CHAT], always_asks=True)
def revert_task(arguments: AboutTask, by: Actor) -> Done:
    """Undo a landed task. The note becomes a lesson for its author."""
    task = decisions.revert_task(arguments.task, note=arguments.note, by=OPERATOR if by.granted else by)
    return Done(f"Queued {task}.", task)


@operation("revert_mission", permission=Permission.ADMINISTER, offered_in=[Run.Kind.CHAT], always_asks=True)
def revert_mission(arguments: AboutMission, by: Actor) -> Done:
    """Undo all that a mission has landed, and cancel the rest. The note becomes a lesson for its authors."""
    mission = undoing.revert_mission(arguments.mission, note=arguments.note, by=OPERATOR if by.granted else by)
    return Done(f"Reverting {mission}.", mission)


@operation("attach_artifact", permission=Permission.ATTACH_ARTIFACT, offered_in=CREATES_WORK)
def attach_artifact(arguments: artifacts.Attachment, by: Actor) -> Done:
    """Keep a log, report or other evidence with a task, by default the current one."""
    artifact = artifacts.attach_artifact(arguments, by=by)
    return Done(f"Stored as {artifact}.", artifact)


@operation("read_artifact", permission=None, offered_in=CREATES_WORK, offered_if=artifacts.cites_artifacts)
def read_artifact(arguments: artifacts.Excerpt, by: Actor) -> Done:
    """Read an artifact's text."""
    return Done(artifacts.read_artifact(arguments, by=by))
