"""Rows made through the product's own functions, with defaults that suit a test."""

import itertools

from agents.models import Agent, Project, Provider
from agents.money.budgets import ExecutionLimits
from agents.policies import change_policy
from agents.team import save_agent, save_provider
from missioncontrol.actor import OPERATOR
from missions.models import DryRun
from missions.projects import save_project
from missions.tasks.factory import NewTask, create_task

_numbers = itertools.count(1)


def make_provider(model_server, kind="anthropic", **fields):
    return save_provider(Provider(**model_server.provider(kind) | fields), by=OPERATOR)


def make_project(repository, *, dry_run=False, **fields):
    """Without review unless one is asked for, and without waiting for a dry run."""
    defaults = {"name": f"project-{next(_numbers)}", "repo": str(repository.path), "review": "none"}
    project = save_project(Project(**defaults | fields), by=OPERATOR)
    if not dry_run:
        DryRun.objects.filter(project=project).update(status=DryRun.Status.PASSED)
    return project


def make_agent(*projects, **fields):
    """A `command` agent if it is given a command, else a built-in one."""
    defaults = {"name": f"agent-{next(_numbers)}", "runtime": "command" if "command" in fields else "builtin"}
    return save_agent(Agent(**defaults | fields), projects=projects, by=OPERATOR)


def make_task(project, title=None, *, by=OPERATOR, **fields):
    return create_task(NewTask(project=project.pk, title=title or f"Change {next(_numbers)}", **fields), by=by)


def set_limits(**changes):
    return change_policy(ExecutionLimits, changes, by=OPERATOR)


def fresh(row):
    """The row as it is in the database now."""
    return type(row).objects.get(pk=row.pk)
