"""How a research task ends: in a report, with nothing to land."""

from missioncontrol.actor import Actor
from missions.artifacts import store_artifact
from missions.models import Artifact, Task
from missions.tasks.states import Status, close, send_back, tell
from notifications.kinds import Kind


def deliver_report(task: Task, report: str, *, by: Actor) -> None:
    if not report.strip():
        send_back(task, "The research was handed in without a report.")
        return
    artifact = store_artifact(report.encode(), task.title, Artifact.Type.REPORT, task.project_id, by=by)
    artifact.result_of = task
    artifact.save(update_fields=["result_of"])
    task.evidence.add(artifact)
    task.summary, task.work_commit, task.feedback = report, "", ""
    close(task, Status.DONE)
    tell(Kind.TASK_COMPLETED, task, f"ended in artifact {artifact.pk}.", artifact=artifact.pk)
