"""Named operations: the one way up. Apps register them; tools, MCP, admin requests and routines perform them."""

import inspect
import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar, get_type_hints

from django.core.exceptions import ObjectDoesNotExist
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models, transaction
from pydantic import BaseModel

from agents.access.permissions import Level, Permission, level_of, levels_of, require_live, require_operator
from agents.models import AdminRequest, Agent, Run
from agents.money.allowances import allowance_id_of, draw_or_refuse, report_exhausted
from agents.redaction import Redactor
from agents.runs.guidance import give_guidance
from agents.tools import Tool
from missioncontrol.actor import Actor
from missioncontrol.database import lock_until_commit
from missioncontrol.errors import Forbidden, Refused, describe_missing
from missioncontrol.validation import parse
from notifications.events import record_event
from notifications.kinds import Kind


@dataclass(frozen=True)
class Done:
    """What to tell the caller, and the row that was made or changed. An AdminRequest means that it is pending."""

    text: str
    row: models.Model | None = None

    @classmethod
    def showing(cls, data: Any) -> "Done":
        """The answer of an operation that only looks."""
        return cls(json.dumps(data, cls=DjangoJSONEncoder, ensure_ascii=False))


@dataclass(frozen=True)
class Operation:
    name: str
    description: str
    arguments: type[BaseModel]
    function: Callable[[Any, Actor], Done]
    permission: Permission | None
    offered_in: Collection[str]
    ends_run: bool
    offered_if: Callable[[Run], bool]
    always_asks: bool


OPERATIONS: dict[str, Operation] = {}
# By kind of run: `witness(name, arguments, by, act)` wraps each operation that needs a permission, to keep a record.
WITNESSES: dict[str, Callable[[str, Any, Actor, Callable[[], Done]], Done]] = {}

FunctionT = TypeVar("FunctionT", bound=Callable[[Any, Actor], Done])


def operation(
    name: str,
    *,
    permission: Permission | None,
    offered_in: Collection[str] = (),
    offered_if: Callable[[Run], bool] = lambda run: True,
    ends_run: bool = False,
    always_asks: bool = False,
) -> Callable[[FunctionT], FunctionT]:
    """Register `function(arguments, by)`, from an app's `operations` module.

    Its docstring is the tool's description, and `offered_in` names the kinds of run that get it as a tool.
    `offered_if` narrows that to some runs of those kinds. With `always_asks`, an agent can only ever request it.
    """

    def register(function: FunctionT) -> FunctionT:
        if name in OPERATIONS:
            raise ValueError(f"There is already an operation called {name}.")
        description = " ".join((inspect.getdoc(function) or "").split())
        arguments = get_type_hints(function)["arguments"]
        OPERATIONS[name] = Operation(
            name, description, arguments, function, permission, offered_in, ends_run, offered_if, always_asks
        )
        return function

    return register


def perform(name: str, arguments: Any, *, by: Actor) -> Done:
    """Carry out an operation from JSON arguments, or file an admin request if the actor may only ask for it."""
    if (chosen := OPERATIONS.get(name)) is None:
        raise Refused(f"There is no operation called {name}.", gate="operation")
    act = partial(_perform, chosen, arguments, by)
    if by.run_id and chosen.permission:
        kind = Run.objects.filter(pk=by.run_id).values_list("kind", flat=True).first()
        if kind in WITNESSES:
            return WITNESSES[kind](name, arguments, by, act)
    return act()


def _perform(chosen: Operation, arguments: Any, by: Actor) -> Done:
    parsed = parse(chosen.arguments, Redactor.of_instance().within(arguments) if by.is_agent else arguments)
    if chosen.permission is None:
        require_live(by)
    level = level_of(by, chosen.permission) if chosen.permission else Level.ALLOWED
    if level == Level.DENIED:
        raise Forbidden(f"{by} does not have the permission {chosen.permission}.")
    if chosen.always_asks and by.is_agent and not by.granted:
        level = Level.REQUESTABLE
    try:
        return chosen.function(parsed, by) if level == Level.ALLOWED else _file_request(chosen, parsed, by)
    except Refused as refusal:
        if refusal.gate == "allowance" and by.is_agent:  # Only now, as the refusal undid its own transaction.
            report_exhausted(allowance_id_of(by))
        raise
    except ObjectDoesNotExist as missing:
        raise Refused(describe_missing(missing), gate="not_found") from None


def tools_for(run: Run) -> list[Tool]:
    """The operations that this kind of run is offered, less those that its agent is denied."""
    offered = [each for each in OPERATIONS.values() if run.kind in each.offered_in and each.offered_if(run)]
    return _as_tools(offered, run.agent, run.actor)


def tools_outside_a_run(by: Actor) -> list[Tool]:
    """For the holder of a lasting token: all that it is not denied, but for the operations that end a run."""
    agent = Agent.objects.get(pk=by.agent_id) if by.agent_id else None
    return _as_tools([each for each in OPERATIONS.values() if not each.ends_run], agent, by)


def _as_tools(offered: list[Operation], agent: Agent | None, by: Actor) -> list[Tool]:
    levels = levels_of(agent) if agent else {}
    return [
        Tool(each.name, each.description, each.arguments, partial(_use, each.name, by), ends_run=each.ends_run)
        for each in offered
        if each.permission is None or levels.get(each.permission) != Level.DENIED
    ]


def _use(name: str, by: Actor, arguments: BaseModel) -> str:
    try:
        return perform(name, arguments.model_dump(mode="json", exclude_unset=True), by=by).text
    except Refused as refusal:
        raise Refused(f"Refused by the gate `{refusal.gate}`: {refusal}", gate=refusal.gate) from None


@transaction.atomic
def _file_request(chosen: Operation, arguments: BaseModel, by: Actor) -> Done:
    assert by.agent_id is not None
    lock_until_commit(f"requests:{by.agent_id}")  # Or equal calls at once would each be approved and carried out.
    request, created = AdminRequest.objects.get_or_create(
        agent_id=by.agent_id,
        operation=chosen.name,
        arguments=arguments.model_dump(mode="json", exclude_unset=True),
        status=AdminRequest.Status.PENDING,
        defaults={"run_id": by.run_id},
    )
    if created:
        draw_or_refuse(allowance_id_of(by))
        summary = f"{by} asks to {chosen.name.replace('_', ' ')}."
        record_event(Kind.ADMIN_REQUESTED, summary, about=request, by=by, request=request.pk)
    return Done(f"Pending: this has not happened. It awaits the operator's approval as {request}.", request)


@transaction.atomic
def decide_request(request_id: int, *, approve: bool, note: str = "", by: Actor) -> AdminRequest:
    """Approval carries the operation out as its agent, once. If a gate refuses it, the request stays pending."""
    require_operator(by, "decides admin requests")
    request = AdminRequest.objects.select_for_update().get(pk=request_id)
    if request.status != AdminRequest.Status.PENDING:
        raise Refused(f"Admin request {request.pk} is already {request.status}.")
    if approve:
        agent = replace(request.agent.as_actor(request.run_id), granted=True)
        request.result = perform(request.operation, request.arguments, by=agent).text
    request.status = AdminRequest.Status.APPROVED if approve else AdminRequest.Status.REJECTED
    request.note = note
    request.save()
    summary = f"The request of {request.agent} to {request.operation.replace('_', ' ')} is {request.status}."
    record_event(Kind.ADMIN_REQUEST_DECIDED, summary, about=request, by=by, request=request.pk)
    if request.run:
        give_guidance(request.run.subject, f"{summary} {request.result} {note}".strip(), by=by)
    return request
