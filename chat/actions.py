"""What an agent does during a turn. Tools and blocks are the same operations, and each use leaves a card."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_origin

from django.apps import apps
from django.db import transaction
from django.db.models import Model

from agents.access.operations import OPERATIONS, Done, Operation, perform
from agents.models import AdminRequest, Run
from agents.redaction import Redactor
from chat.blocks import Block
from chat.models import Action, Turn
from chat.reading import describe_action
from chat.streaming.hints import announce_change
from missioncontrol import limits
from missioncontrol.actor import Actor
from missioncontrol.database import lock_until_commit
from missioncontrol.errors import Declined, Forbidden
from missions.models import Task

Status = Action.Status

ALIASES = {"task": "create_task", "mission": "propose_mission", "memory": "remember", "decision": "record_decision"}


def witness_action(name: str, arguments: Any, by: Actor, act: Callable[[], Done]) -> Done:
    """Commit an operation together with its card, so that a later turn on the delivery knows that it is done."""
    if by.granted:
        return _complete_cards(name, arguments, by, act())
    if (turn := Turn.objects.select_related("delivery").filter(run=by.run_id).first()) is None:
        return act()
    arguments = Redactor.of_instance().within(_storable(arguments))
    with transaction.atomic():
        lock_until_commit(turn.delivery.subject)
        if earlier := _find_earlier(turn, name, arguments):
            return _recall(earlier)
        announce_change(turn.conversation_id)
        try:
            with transaction.atomic():
                done = act()
        except Declined as declined:
            refusal = declined
            gate = "permission" if isinstance(declined, Forbidden) else getattr(declined, "gate", "invalid")
            _refuse(turn, name, arguments, str(declined), gate)
        else:
            _record(turn, name, arguments, done)
            return done
    raise refusal


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_storable(key): _storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item) for item in value]
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value


def _find_earlier(turn: Turn, name: str, arguments: Any) -> Action | None:
    """A second turn seldom words things as the first did, so there the same title is the same action."""
    done = Action.objects.filter(turn__delivery=turn.delivery_id, operation=name).exclude(status=Status.REFUSED)
    for action in done:
        same_title = _title(arguments) and _title(arguments) == _title(action.arguments)
        if action.arguments == arguments or (same_title and action.turn_id != turn.pk):
            return action
    return None


def _title(arguments: Any) -> str:
    return str(arguments.get("title", "")).strip().casefold() if isinstance(arguments, dict) else ""


def _recall(action: Action) -> Done:
    row = apps.get_model(action.row_model).objects.filter(pk=action.row_id).first() if action.row_model else None
    return Done(
        f"Not repeated, as you did this before. {describe_action(action)['detail']}", row or action.admin_request
    )


def _record(turn: Turn, name: str, arguments: Any, done: Done) -> None:
    card = Action(turn=turn, operation=name, arguments=arguments, status=Status.CREATED, detail=done.text)
    if isinstance(done.row, AdminRequest):
        card.status, card.admin_request = Status.PENDING, done.row
    else:
        _link(card, done.row)
    card.save()


def _complete_cards(name: str, arguments: Any, by: Actor, done: Done) -> Done:
    """The operator is approving a request. Each card that asked for it learns what it has made."""
    request = AdminRequest.objects.filter(
        agent=by.agent_id, operation=name, arguments=arguments, status=AdminRequest.Status.PENDING
    )
    for card in Action.objects.filter(admin_request__in=request).select_related("turn__delivery"):
        _link(card, done.row)
        card.save(update_fields=["row_model", "row_id"])
        announce_change(card.turn.conversation_id)
    return done


def _link(card: Action, row: Model | None) -> None:
    if row:
        card.row_model, card.row_id = row._meta.label_lower, row.pk
    if card.operation == "create_task" and isinstance(row, Task):
        row.source_messages.add(card.turn.delivery.message_id)


def _refuse(turn: Turn, name: str, arguments: Any, reason: str, gate: str) -> None:
    card = {"operation": name[:60], "arguments": arguments, "detail": _storable(reason), "gate": gate}
    Action.objects.create(turn=turn, status=Status.REFUSED, **card)


def perform_block(turn: Turn, block: Block) -> None:
    chosen = OPERATIONS.get(_operation_name(block))
    if block.problem:
        _refuse_block(turn, block, f"The action block is malformed. {block.problem}", "malformed")
    elif chosen is None or chosen.permission is None or Run.Kind.CHAT not in chosen.offered_in:
        _refuse_block(turn, block, f"There is no action called “{block.kind[:60]}”.", "operation")
    else:
        with suppress(Declined):  # Its card holds the reason.
            perform(chosen.name, _arguments_of(block, chosen, turn.run), by=turn.run.actor)


def abandon_block(turn: Turn, block: Block) -> None:
    """The turn did not finish. If its worker died while carrying its blocks out, this one may be done all the same."""
    chosen = OPERATIONS.get(_operation_name(block))
    if chosen is None or not _find_earlier(turn, chosen.name, _arguments_of(block, chosen, turn.run)):
        _refuse_block(turn, block, "Not carried out after the reply broke off.", "unfinished")


def _refuse_block(turn: Turn, block: Block, reason: str, gate: str) -> None:
    arguments = {**block.attributes, "block": limits.cut(block.source, limits.MESSAGE)}
    _refuse(turn, _operation_name(block), arguments, reason, gate)


def _operation_name(block: Block) -> str:
    return ALIASES.get(block.kind.lower(), block.kind.lower())


def _arguments_of(block: Block, chosen: Operation, run: Run) -> dict[str, Any]:
    fields = chosen.arguments.model_fields
    arguments: dict[str, Any] = {name: value for name, value in block.attributes.items() if value.strip()}
    for name in arguments.keys() & fields.keys():
        if get_origin(fields[name].annotation) is list:
            items = (arguments[name] if name == "steps" else arguments[name].replace(",", "|")).split("|")
            arguments[name] = [item.strip() for item in items if item.strip()]
    # A block gets no answer, so the model cannot be asked which project it means.
    needs_project = chosen.name in ("create_task", "propose_mission") and run.project_id is None
    if needs_project and len(projects := run.agent.projects.values_list("pk", flat=True)[:2]) == 1:
        arguments.setdefault("project", projects[0])
    return arguments
