"""Loops are paid for: each retry, review round, message and created task draws on its root cause's allowance."""

from django.db import transaction
from django.db.models import F

from agents.models import Agent, Allowance, Run
from missioncontrol.actor import Actor
from missioncontrol.errors import Forbidden, Refused
from notifications.events import Subject, record_event
from notifications.kinds import Kind

SIZE = 25
STANDING_SIZE = 200  # For what an agent does with a lasting token, which has no run to name a root cause.


def open_allowance(label: str, size: int = SIZE) -> Allowance:
    return Allowance.objects.create(label=label, size=size)


def allowance_id_of(agent: Actor) -> int:
    """The allowance of whatever caused this agent to be acting."""
    assert agent.agent_id is not None
    source = Run.objects.filter(pk=agent.run_id) if agent.run_id else Agent.objects.filter(pk=agent.agent_id)
    return source.values_list("allowance_id", flat=True).get()


def draw(allowance_id: int, amount: int = 1) -> bool:
    """Use up some of an allowance, or none if too little is left."""
    enough = Allowance.objects.filter(pk=allowance_id, used__lte=F("size") - amount)
    return bool(enough.update(used=F("used") + amount))


def draw_or_refuse(allowance_id: int, amount: int = 1) -> None:
    if not draw(allowance_id, amount):
        raise Refused(word_exhausted(Allowance.objects.get(pk=allowance_id)), gate="allowance")


def report_exhausted(allowance_id: int, about: Subject | None = None) -> str:
    """Tell the operator, once for each time it runs out. Returns the sentence."""
    allowance = Allowance.objects.get(pk=allowance_id)
    once = f"allowance:{allowance.pk}:{allowance.refills}"
    record_event(Kind.ALLOWANCE_EXHAUSTED, word_exhausted(allowance), about=about, once=once, allowance=allowance.pk)
    return word_exhausted(allowance)


def word_exhausted(allowance: Allowance) -> str:
    return (
        f"The allowance of {allowance.size} follow-ups (retries, reviews, messages and new work) for "
        f"{allowance.label} is used up. Only the operator can refill it."
    )


@transaction.atomic
def refill(allowance_id: int, *, by: Actor) -> None:
    if by.kind != "operator":
        raise Forbidden("Only the operator refills an allowance.")
    Allowance.objects.filter(pk=allowance_id).update(used=0, refills=F("refills") + 1)
