"""What an author learns from being rejected or reverted."""

from agents.memory import write_note
from agents.models import Memory
from agents.redaction import Redactor
from missioncontrol import limits
from missioncontrol.actor import Actor
from missions.models import Task

FEEDBACK_CHARACTERS = 2000


def teach_author(task: Task, verdict: str, feedback: str, *, by: Actor) -> None:
    """`verdict` is "rejected" or "reverted". Without a reason there is nothing to learn."""
    if task.author and feedback.strip():
        feedback = limits.cut(Redactor.of_instance()(feedback.strip()), FEEDBACK_CHARACTERS)

        write_note(
            Memory.Kind.LESSON,
            f"Your work on “{task.title}” was {verdict}",
            feedback,
            task.project,
            agent=task.author,
            by=by,
        )
