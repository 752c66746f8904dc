"""Which agent takes a task or a review now, or why none can."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef, Q, Value
from django.db.models.lookups import Exact

from agents.models import Agent, Budget, Project
from agents.runs.capacity import Capacity, choose_model
from missions.models import DryRun, Task
from missions.models.tasks import LINE

NO_REVIEWER = "No agent other than its author can review it. Add one to the project, or approve it yourself."


@dataclass(frozen=True)
class Line:
    """Waiting tasks that are alike in everything that decides who may take them."""

    project: int
    assignee: int | None
    author: int | None
    contributor_ids: tuple[int, ...]
    mission_budget: int | None

    @classmethod
    def of(cls, task: Task) -> "Line":
        return cls(
            task.project_id, task.assignee_id, task.author_id, tuple(task.contributor_ids), task.mission_budget_id
        )

    @classmethod
    def from_key(cls, key: list[Any]) -> "Line":
        project, assignee, author, mission_budget, *contributors = key
        return cls(project, assignee, author, tuple(contributors), mission_budget)

    @property
    def condition(self) -> Q:
        key = [self.project, self.assignee, self.author, self.mission_budget, *self.contributor_ids]
        return Q(Exact(LINE, Value(key, LINE.output_field)))


class Staffing:
    """Both `author_for` and `reviewer_for` answer with an agent, or with the reason to wait."""

    def __init__(self, capacity: Capacity) -> None:
        self.capacity = capacity
        memberships = Agent.projects.through.objects.filter(agent=OuterRef("pk")).values("project")
        agents = Agent.objects.select_related("provider", "fallback_provider").order_by("pk")
        self._agents = {agent.pk: agent for agent in agents.annotate(project_ids=ArraySubquery(memberships))}
        self.projects = {project.pk: project for project in Project.objects.select_related("dry_run")}

    def author_for(self, line: Line) -> Agent | str:
        project = self.projects[line.project]
        if line.assignee:
            assignee = self._agents[line.assignee]
            return self._first_free([assignee], line) if assignee.worker_enabled else f"{assignee}'s worker is off."
        workers = self._workers(project)
        authors = [agent for agent in workers if agent.pk != project.reviewer_id and not agent.is_reviewer]
        # Work goes back to its author, unless that agent is out of action.
        if own := [agent for agent in authors if agent.pk == line.author and not agent.paused_reason]:
            return self._first_free(own, line)
        if not authors:
            return f"No agent on {project} takes tasks. Add one that is not a reviewer and has its worker on."
        return self._first_free(authors, line)

    def reviewer_for(self, line: Line) -> Agent | str:
        project = self.projects[line.project]
        if project.reviewer_id and project.reviewer_id not in line.contributor_ids:
            return self._first_free([self._agents[project.reviewer_id]], line)
        others = [agent for agent in self._workers(project) if agent.pk not in line.contributor_ids]
        reviewers = [agent for agent in others if agent.is_reviewer]
        # A command that was written to edit files would not know how to give a verdict.
        reviewers = reviewers or [agent for agent in others if agent.runtime != Agent.Runtime.COMMAND]
        return self._first_free(reviewers, line) if reviewers else NO_REVIEWER

    def _workers(self, project: Project) -> list[Agent]:
        return [agent for agent in self._agents.values() if agent.worker_enabled and project.pk in agent.project_ids]

    def _first_free(self, agents: list[Agent], line: Line) -> Agent | str:
        project, reasons = self.projects[line.project], []
        if line.mission_budget and (budget := self._exhausted_missions.get(line.mission_budget)):
            return budget.refusal
        for agent in sorted(agents, key=lambda agent: (self.capacity.live[agent.pk], agent.type == Agent.Type.LEAD)):
            if not (verdict := self.capacity.check(agent, project)).allowed:
                reasons.append((verdict.gate != "concurrent_runs", agent.pk, verdict.reason))
            elif project.dry_run.status == DryRun.Status.PENDING and choose_model(agent).provider:
                return f"The dry run of {project} is under way, and nothing is spent before it ends."
            else:
                return agent
        return min(reasons)[-1]

    @cached_property
    def _exhausted_missions(self) -> dict[int, Budget]:
        return Budget.objects.filter(key="mission").exclude(exhausted="").in_bulk()
