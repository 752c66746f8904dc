"""Looking at missions."""

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Coalesce, Concat
from django.db.models.lookups import Exact

from agents.access.permissions import projects_within_reach
from missioncontrol.actor import Actor
from missions.models import Mission, Task

_OPEN_TASKS = Task.objects.filter(mission=OuterRef("pk"), status__in=Task.OPEN)
_FIRST_REASON = _OPEN_TASKS.order_by(Exact(F("awaiting"), Task.Awaiting.DEPENDENCY), "pk").values(
    reason=Concat(Value("Task "), "pk", Value(": "), "why_waiting", output_field=TextField())
)[:1]

# A mission's own reason or, while none of its tasks moves, that of the task which holds up the others.
WHY_WAITING = Case(
    When(
        Q(status__in=Mission.UNDER_WAY) & ~Exists(_OPEN_TASKS.filter(why_waiting="")),
        then=Coalesce(Subquery(_FIRST_REASON), "why_waiting"),
    ),
    default=F("why_waiting"),
    output_field=TextField(),
)


def why_waiting(mission: Mission) -> str:
    return Mission.objects.values_list(WHY_WAITING, flat=True).get(pk=mission.pk)


def missions_visible_to(actor: Actor) -> QuerySet[Mission]:
    if not actor.is_agent:
        return Mission.objects.all()
    return Mission.objects.filter(project__in=projects_within_reach(actor.agent_id))
