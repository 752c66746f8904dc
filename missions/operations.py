"""What agents, routines and admin requests can do with tasks and missions."""

from agents.access.operations import Done, operation
from agents.access.permissions import Permission
from agents.models import Run
from missioncontrol.actor import Actor
from missioncontrol.validation import Input, Text
from missions.tasks import decisions, factory

CREATES_WORK = (Run.Kind.EXECUTION, Run.Kind.CHAT)


class AboutTask(Input):
    task: int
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
