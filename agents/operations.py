"""The operations with which a run ends. They only store its conclusion; whoever started the run acts on it."""

from pydantic import BaseModel, Field, StrictBool, model_validator

from agents.access.operations import Done, operation
from agents.models import Run
from missioncontrol.actor import Actor
from missioncontrol.errors import Forbidden
from missioncontrol.validation import Input, Text, Title


class Submission(Input):
    summary: Text = Field(description="What you changed and why, or for a research task your whole report.")


class Verdict(Input):
    approved: StrictBool
    notes: Text = Field("", description="What must change, with files and lines; or why it is sound.")

    @model_validator(mode="after")
    def _explained(self) -> "Verdict":
        if not self.approved and not self.notes.strip():
            raise ValueError("A rejection needs notes that say what must change")
        return self


class Question(Input):
    question: Text = Field(min_length=1)
    options: list[Title] = Field([], max_length=8)


@operation("submit", permission=None, offered_in=[Run.Kind.EXECUTION], ends_run=True)
def submit(arguments: Submission, by: Actor) -> Done:
    """Hand in the finished work for checks and review. Ends your run."""
    return _conclude("submit", arguments, Run.Kind.EXECUTION, by)


@operation("ask_operator", permission=None, offered_in=[Run.Kind.EXECUTION], ends_run=True)
def ask_operator(arguments: Question, by: Actor) -> Done:
    """Ask for a decision that only the operator can make. Ends your run; the work resumes with the answer."""
    return _conclude("ask_operator", arguments, Run.Kind.EXECUTION, by)


@operation("verdict", permission=None, offered_in=[Run.Kind.REVIEW], ends_run=True)
def verdict(arguments: Verdict, by: Actor) -> Done:
    """Approve or reject the change. Ends your run."""
    return _conclude("verdict", arguments, Run.Kind.REVIEW, by)


def _conclude(tool: str, arguments: BaseModel, kind: Run.Kind, by: Actor) -> Done:
    run = Run.objects.filter(pk=by.run_id or 0, kind=kind, status=Run.Status.RUNNING)
    if not run.update(conclusion={"tool": tool, **arguments.model_dump(mode="json")}):
        raise Forbidden(f"Only a live {kind} run can call {tool}.")
    return Done("Recorded.")
