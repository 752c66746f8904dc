"""Storing artifacts by their content, and binding them to tasks as evidence."""

import base64
import hashlib
from collections.abc import Collection
from typing import Annotated, Self

from django.db import transaction
from django.db.models import Q, QuerySet
from pydantic import Field, model_validator

from agents.access.permissions import Permission, projects_within_reach, require
from agents.models import Project, Run
from agents.money.allowances import allowance_id_of, draw_or_refuse
from agents.redaction import Redactor
from agents.tools.tool import UNLISTED
from missioncontrol import limits
from missioncontrol.actor import Actor
from missioncontrol.errors import Forbidden, Invalid
from missioncontrol.validation import AnyCase, Input, Title
from missions.models import Artifact, Content, Task
from notifications.events import record_event
from notifications.kinds import Kind

PAGE = 20_000
BINDINGS = Artifact.evidence_for.through.objects


class Excerpt(Input):
    artifact: int
    offset: int = Field(0, ge=0, description="Characters to skip.")


class Attachment(Input):
    title: Title | None = None
    content: str | None = None
    type: Annotated[Artifact.Type, AnyCase] = Artifact.Type.FILE
    artifact: int | None = Field(None, description="A stored one, instead of content.")
    task: int | None = None
    project: Annotated[int | None, UNLISTED] = None
    base64: Annotated[bool, UNLISTED] = False

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.content is None) == (self.artifact is None):
            raise ValueError("Give either content, or the id of an artifact")
        if self.content is not None and self.title is None:
            raise ValueError("Give the content a title")
        return self


@transaction.atomic
def attach_artifact(attachment: Attachment, *, by: Actor) -> Artifact:
    """Store content, or take a stored artifact, and bind it to the task that is named or that the run is about."""
    require(by, Permission.ATTACH_ARTIFACT)
    run = Run.objects.get(pk=by.run_id) if by.run_id else None
    task_id = attachment.task if attachment.task is not None else (run.task_id if run else None)
    task = Task.objects.filter(pk=task_id).first() if task_id is not None else None
    if task_id is not None and task is None:
        raise Invalid(task=f"There is no task {task_id}.")
    project_id = task.project_id if task else attachment.project or (run.project_id if run else None)
    if project_id and not _projects_of(by).filter(pk=project_id).exists():
        raise Forbidden(f"{by} is not on project {project_id}.") if by.is_agent else Invalid(project="No such project.")
    if attachment.artifact is not None:
        [artifact] = find_artifacts([attachment.artifact], by, field="artifact")
    else:
        artifact = store_artifact(_bytes_of(attachment), attachment.title or "", attachment.type, project_id, by=by)
        if by.is_agent and not by.run_id:  # A run is bounded by its caps, and a lasting token by nothing else.
            draw_or_refuse(allowance_id_of(by))
    if task and not task.evidence.filter(pk=artifact.pk).exists():
        task.evidence.add(artifact)
        record_event(Kind.EVIDENCE_BOUND, f"Bound {artifact} to {task}.", about=task, by=by, artifact=artifact.pk)
    return artifact


def _bytes_of(attachment: Attachment) -> bytes:
    content = attachment.content or ""
    try:
        return base64.b64decode("".join(content.split()), validate=True) if attachment.base64 else content.encode()
    except ValueError as error:
        raise Invalid(content=f"It cannot be decoded: {error}.") from None


def store_artifact(data: bytes, title: str, type: str, project_id: int | None, *, by: Actor) -> Artifact:
    """The same content, title and type from the same origin is the same artifact."""
    if len(data) > limits.ARTIFACT_BYTES:
        raise Invalid(content=f"It has {len(data):,} bytes, and an artifact holds {limits.ARTIFACT_BYTES:,} at most.")
    text = data.decode(errors="surrogateescape")
    is_text = "\0" not in text and text.encode(errors="replace") == data
    if by.is_agent:
        data = Redactor.of_instance()(text).encode(errors="surrogateescape")
    content = Content(hashlib.sha256(data).hexdigest(), data=data, size=len(data), is_text=is_text)
    Content.objects.bulk_create([content], ignore_conflicts=True)
    origin = {"project_id": project_id, "created_by": by.name, "run_id": by.run_id}
    if artifact := content.artifacts.filter(title=title, type=type, **origin).first():
        return artifact
    artifact = content.artifacts.create(title=title, type=type, **origin)
    record_event(Kind.ARTIFACT_STORED, f"Stored {artifact}.", about=artifact, by=by, artifact=artifact.pk)
    return artifact


def read_artifact(excerpt: Excerpt, *, by: Actor) -> str:
    [artifact] = find_artifacts([excerpt.artifact], by, field="artifact")
    text, end = artifact.text, excerpt.offset + PAGE
    return text[excerpt.offset : end] + (
        f"\n[Of {len(text)} characters. Go on with offset {end}.]" if text[end:] else ""
    )


def cites_artifacts(run: Run) -> bool:
    """A task's run can do without the tool unless it has evidence, or depends on a task that ended in a report."""
    if run.task_id is None:
        return True
    results = Artifact.objects.filter(result_of__dependents=run.task_id)
    return BINDINGS.filter(task=run.task_id).exists() or results.exists()


def artifacts_visible_to(actor: Actor) -> QuerySet[Artifact]:
    """An agent sees those of its projects and of no project, and the evidence of its projects' tasks."""
    if not actor.is_agent:
        return Artifact.objects.all()
    projects = _projects_of(actor)
    evidence = BINDINGS.filter(task__project__in=projects).values("artifact")
    return Artifact.objects.filter(Q(project__in=projects) | Q(project=None) | Q(pk__in=evidence))


def find_artifacts(ids: Collection[int], by: Actor, *, field: str = "evidence") -> list[Artifact]:
    found = list(artifacts_visible_to(by).filter(pk__in=ids)) if ids else []
    if missing := set(ids) - {artifact.pk for artifact in found}:
        raise Invalid(**{field: f"There is no artifact {min(missing)}."})
    return found


def _projects_of(actor: Actor) -> QuerySet[Project]:
    if not actor.is_agent:
        return Project.objects.all()
    current = Run.objects.filter(pk=actor.run_id or 0).values("project")
    assigned = projects_within_reach(actor.agent_id).values("pk")
    return Project.objects.filter(Q(pk__in=assigned) | Q(pk__in=current))
