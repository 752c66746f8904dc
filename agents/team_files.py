"""The team as one YAML file, which names managers, projects and providers and holds no secrets."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import pydantic
import yaml
from django.core.exceptions import ValidationError
from django.db import models, transaction

from agents.access.permissions import Grants, require_operator
from agents.models import Agent, Project, Provider
from agents.redaction import Redactor
from agents.team import save_agent
from missioncontrol.actor import Actor
from missioncontrol.crypto import EncryptedJSONField, EncryptedTextField
from missioncontrol.database import lock_until_commit
from missioncontrol.errors import Invalid
from missioncontrol.plain_yaml import dump_yaml, load_yaml

Entry = dict[str, Any]

FIELDS: dict[str, Any] = {
    each.name: each
    for each in sorted([*Agent._meta.fields, *Agent._meta.many_to_many])
    if each.editable and not each.primary_key and not isinstance(each, EncryptedTextField | EncryptedJSONField)
}


@dataclass
class Imported:
    """Agents' names by what became of them."""

    created: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    skipped_projects: list[str] = field(default_factory=list)


def export_team() -> str:
    agents = Agent.objects.order_by("pk").select_related("reports_to", "provider", "fallback_provider")
    redact = Redactor.of_instance()
    entries = [{name: _written(each, name, redact) for name in FIELDS} for each in agents.prefetch_related("projects")]
    return dump_yaml({"agents": entries})


def _written(agent: Agent, name: str, redact: Redactor) -> Any:
    match value := getattr(agent, name):
        case models.Manager():
            return sorted(row.name for row in value.all())
        case bool():
            return str(value).lower()
        case Decimal():
            return format(value.normalize(), "f")
        case dict() | list():
            return value
        case str() if value and name != "name":  # Names stay whole, even where a secret such as DB_NAME is one.
            return redact(value).strip()
    return None if value in (None, "") else str(value)


def read_team(text: str) -> list[Entry]:
    """Each agent's fields as they are written."""
    try:
        document = load_yaml(text)
    except yaml.YAMLError as error:
        raise Invalid(file=str(error)) from None
    document = _with_plain_keys(document) if isinstance(document, dict) else {}
    if list(document) != ["agents"] or not isinstance(document["agents"], list):
        raise Invalid(file="A team file holds one list, called `agents`, and nothing else.")
    entries: dict[str, Entry] = {}
    for number, written in enumerate(document["agents"], 1):
        entry = _with_plain_keys(written) if isinstance(written, dict) else {}
        if not isinstance(entry.get("name"), str) or not (name := " ".join(entry["name"].split())):
            raise Invalid(**{f"agent {number}.name": "Every agent needs a name."})
        if name.lower() in entries:
            raise Invalid(**{f"{name}.name": "Two agents in the file have this name."})
        entries[name.lower()] = entry | {"name": name}
    return list(entries.values())


def _with_plain_keys(mapping: Entry) -> Entry:
    return {re.sub(r"[\s-]+", "_", key.strip().lower()): value for key, value in mapping.items()}


@transaction.atomic
def import_team(
    entries: list[Entry], *, skip_missing_projects: bool = False, dry_run: bool = False, by: Actor
) -> Imported:
    """Create or change agents by name, all of them or none. Agents and fields that are not given stay as they are."""
    require_operator(by, "imports a team")
    lock_until_commit("team")
    importer = _Importer(skip_missing_projects, by)
    importer.save(entries)
    if importer.errors:
        raise Invalid(**importer.errors)
    transaction.set_rollback(dry_run)
    return importer.result


class _Importer:
    def __init__(self, skip_missing_projects: bool, by: Actor) -> None:
        self.skip_missing_projects, self.by = skip_missing_projects, by
        self.errors: dict[str, str] = {}
        self.result = Imported()
        self.redact = Redactor.of_instance()
        self.rows: dict[Any, dict[str, Any]] = {
            model: {row.name.lower(): row for row in model.objects.all()} for model in (Agent, Project, Provider)
        }

    def save(self, entries: list[Entry]) -> None:
        team = self.rows[Agent]
        agents = [team.setdefault(entry["name"].lower(), Agent(name=entry["name"])) for entry in entries]
        changed = []
        for agent, entry in zip(agents, entries, strict=True):
            if (changes := self._changes(agent, entry)) or agent.pk is None:
                changed.append((agent, changes))
                (self.result.changed if agent.pk else self.result.created).append(entry["name"])
            else:
                self.result.unchanged.append(agent.name)
        # Two agents that swap places must not look like a cycle halfway through.
        Agent.objects.filter(pk__in=[agent.pk for agent, each in changed if "reports_to" in each]).update(
            reports_to=None
        )
        later = []
        for agent, changes in changed:
            if (manager := changes.get("reports_to")) and manager.pk is None:
                later.append((agent, manager))
                changes["reports_to"] = None
            self._apply(agent, changes)
        for agent, manager in later:
            if agent.pk and manager.pk:
                self._apply(agent, {"reports_to": manager})

    def _changes(self, agent: Agent, entry: Entry) -> Entry:
        changes = {}
        for name, written in entry.items():
            try:
                if name not in FIELDS:
                    raise ValidationError(f"There is no such field. There are: {', '.join(FIELDS)}.")
                value = self._convert(FIELDS[name], written)
            except ValidationError as error:
                self.errors[f"{agent.name}.{name}"] = " ".join(error.messages)
            except pydantic.ValidationError as error:
                problem = error.errors()[0]
                self.errors[f"{agent.name}.{name}"] = f"{problem['msg']}, not {problem['input']}."
            else:
                if agent.pk is None or not self._has(agent, name, value):
                    changes[name] = value
        return changes

    def _has(self, agent: Agent, name: str, value: Any) -> bool:
        present = set(agent.projects.all()) if name == "projects" else getattr(agent, name)
        # An export has a mark in a secret's place, which must not replace the secret.
        return value == present or (isinstance(present, str) and value == self.redact(present).strip())

    def _convert(self, column: Any, written: Any) -> Any:
        if column.many_to_many:
            names = written if isinstance(written, list) else [written]
            return {project for name in names if name and (project := self._find(Project, name))}
        if written is None or written == "":
            return column.get_default()
        if column.is_relation:
            return self._find(column.related_model, written)
        if column.name == "permissions":
            return pydantic.TypeAdapter(Grants).validate_python(written)
        if not isinstance(written, str):
            raise ValidationError("Give one value. Text that starts with a bracket, or has a colon, needs quotes.")
        text = written.strip()
        if isinstance(column, models.BooleanField):
            return pydantic.TypeAdapter(bool).validate_python(text)
        if (choices := dict(column.choices or ())) and text.lower() not in choices:
            raise ValidationError(f"Give one of {', '.join(choices)}, not {text.rstrip('.')}.")
        return column.to_python(text.lower() if choices else text)

    def _find(self, model: Any, name: Any) -> Any:
        if not isinstance(name, str):
            raise ValidationError(f"Give the name of the {model._meta.verbose_name}.")
        if row := self.rows[model].get(" ".join(name.lower().split())):
            return row
        if model is not Project or not self.skip_missing_projects:
            raise ValidationError(f"There is no {model._meta.verbose_name} called {name}. Add it first.")
        if name not in self.result.skipped_projects:
            self.result.skipped_projects.append(name)
        return None

    def _apply(self, agent: Agent, changes: Entry) -> None:
        projects = changes.pop("projects", None)
        for name, value in changes.items():
            setattr(agent, name, value)
        try:
            save_agent(agent, projects=projects, by=self.by)
        except Invalid as error:
            self.errors |= {f"{agent.name}.{name}": cause for name, cause in error.fields.items()}
