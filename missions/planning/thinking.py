"""A think run: an agent reads a project without changing it, and proposes missions or plans one."""

from contextlib import ExitStack
from dataclasses import replace

from django.db.models import Max

from agents.llm import Interrupted, UserText
from agents.models import Agent, Run
from agents.money.budgets import ExecutionLimits
from agents.runs.leases import Hold, hold_lease
from agents.runs.lifecycle import Ending, Outcome, begin_run, finish_run
from agents.runs.recovery import LEAVES_A_CASE, open_case, resolve_cases
from agents.runtimes import Assignment, carry_out
from agents.team import pause_agent
from missioncontrol import limits
from missioncontrol.database import release_connection
from missioncontrol.queue import wake_waiting_work
from missioncontrol.wording import word
from missions.git import GitError
from missions.models import Mission, Task, Thought
from missions.pipeline.workspace import author_workspace, clone_of
from missions.planning.cycles import CYCLES, news_for
from missions.planning.planner import do_without_plan, most_steps, needs_plan
from missions.planning.states import lock_mission
from notifications.events import record_event
from notifications.kinds import Kind
from notifications.models import Event

Status = Thought.Status

THOUGHTS = Thought.objects.select_related("project", "mission", "run__agent", "run__project", "run__provider")
NOBODYS_FAULT = (Ending.RATE_LIMIT, Ending.INTERRUPTED)
WORTH_ANOTHER_TRY = (Ending.ERROR, Ending.CRASHED, Ending.CONFIGURATION, Ending.CAP)


def think(thought_id: int) -> None:
    """Carry out the thought's queued run, or act on one that ended without its worker."""
    with hold_lease(THOUGHTS.get(pk=thought_id).subject) as hold:
        thought = THOUGHTS.get(pk=thought_id)
        if thought.status != Status.RUNNING or (run := thought.run) is None:
            return
        if run.ending:
            _close(thought, run, hold, Outcome(Ending(run.ending), run.error))
            return
        begin_run(run, hold)
        try:
            with ExitStack() as resources:
                outcome = carry_out(run, hold, _prepare(thought, run.agent, hold, resources))
        except Interrupted:
            outcome = Outcome.of_stop(hold)
        except (GitError, OSError) as error:
            outcome = Outcome(Ending.ERROR, str(error))
        _close(thought, run, hold, outcome)


def _prepare(thought: Thought, agent: Agent, hold: Hold, resources: ExitStack) -> Assignment:
    project, mission, clone = thought.project, thought.mission, clone_of(thought.project)
    thought.seen_event_id = Event.objects.aggregate(last=Max("pk", default=0))["last"]
    release_connection()
    thought.seen_tip = clone.tip()
    with hold.fenced():
        thought.save(update_fields=["seen_event_id", "seen_tip"])
    duties = "missions/planning_duties.txt" if mission else "missions/think_duties.txt"
    assignment = Assignment(
        duties=word(duties, project=project, command=agent.runtime == Agent.Runtime.COMMAND),
        turns=[UserText(_describe_mission(mission) if mission else _describe_project(thought, agent))],
        topic=f"{mission.title} {mission.description}" if mission else f"{project.brief} {thought.cause}",
        files=clone.files(thought.seen_tip),
        conclude_with="plan_mission" if mission else "",
    )
    if agent.runtime == Agent.Runtime.BUILTIN:
        return assignment
    workspace = resources.enter_context(author_workspace(project, hold))
    workspace.check_out(thought.seen_tip)
    return replace(assignment, sandbox=replace(workspace.sandbox, read_only=True))


def _describe_mission(mission: Mission) -> str:
    return word("missions/planning_request.txt", mission=mission, most_steps=most_steps(mission))


def _describe_project(thought: Thought, agent: Agent) -> str:
    project = thought.project
    last = CYCLES.filter(agent=agent, project=project, status=Status.DONE).order_by("pk").last()
    missions, tasks = project.missions.order_by("-pk"), project.tasks.order_by("-pk")
    return word(
        "missions/think_request.txt",
        thought=thought,
        last=last,
        news=news_for(agent, project, last.seen_event_id)[:20] if last else [],
        open_missions=missions.filter(status__in=Mission.OPEN)[:20],
        open_tasks=tasks.filter(status__in=Task.OPEN, mission=None)[:30],
        failures=tasks.filter(status__in=[Task.Status.FAILED, Task.Status.BLOCKED])[:10],
        turned_down=missions.filter(status__in=[Mission.Status.REJECTED, Mission.Status.CANCELLED])[:20],
        landed=tasks.filter(status=Task.Status.DONE)[:15],
    )


def _close(thought: Thought, run: Run, hold: Hold, outcome: Outcome) -> None:
    with hold.fenced():
        mission = lock_mission(thought.mission_id) if thought.mission_id else None
        unplanned = mission is not None and needs_plan(mission)
        hold.hand_over()
        if unplanned and outcome.ending == Ending.FINISHED:
            outcome = Outcome(Ending.ERROR, "The run ended without a plan.")
        if run.status in Run.LIVE:
            finish_run(run, outcome)
        if outcome.ending == Ending.CONFIGURATION:
            pause_agent(run, run.error)
        thought.failures += outcome.ending not in (Ending.FINISHED, *NOBODYS_FAULT)
        thought.summary = limits.cut(outcome.error or outcome.text, 4000)
        if mission and not unplanned:
            thought.status = Status.DONE if mission.steps.exists() else Status.CANCELLED
        else:
            thought.status = _status_after(thought, run, outcome)
        thought.save()
        if thought.status == Status.WAITING:
            wake_waiting_work()
        elif mission is None:
            _report(thought, run)
        elif unplanned:
            do_without_plan(mission, f"{run.agent} could not plan it: {thought.summary}")


def _status_after(thought: Thought, run: Run, outcome: Outcome) -> Status:
    if outcome.ending == Ending.FINISHED:
        return Status.DONE
    if outcome.ending in NOBODYS_FAULT:
        return Status.WAITING
    spent_own_cap = outcome.cap is not None and outcome.cap.key == run.kind
    tries_left = thought.failures < ExecutionLimits.current().max_attempts
    return Status.WAITING if outcome.ending in WORTH_ANOTHER_TRY and tries_left and not spent_own_cap else Status.FAILED


def _report(thought: Thought, run: Run) -> None:
    """An agent has one recovery case for its cycles about a project, however many of them fail."""
    subject = f"think:{run.agent_id}:{thought.project_id}"
    if thought.status == Status.DONE:
        resolve_cases(subject, "A later think cycle succeeded.")
    elif run.ending in LEAVES_A_CASE:
        open_case(run, subject=subject)
    verb = "has thought" if thought.status == Status.DONE else "could not think"
    summary = f"{run.agent} {verb} about {thought.project}. {limits.cut(thought.summary, 500)}".strip()
    record_event(Kind.THOUGHT_FINISHED, summary, about=thought, by=run.actor)
