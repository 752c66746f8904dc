"""Words for whoever works on a subject, now or next."""

from agents.models import Guidance
from missioncontrol.actor import Actor


def give_guidance(subject: str, text: str, *, by: Actor) -> Guidance:
    return Guidance.objects.create(subject=subject, author=by.name, text=text)


class Inbox:
    """Hands a run each piece of guidance on its subject once, starting with all that came before it."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._seen: list[int] = []

    def drain(self) -> str:
        fresh = list(Guidance.objects.filter(subject=self._subject).exclude(pk__in=self._seen).order_by("pk"))
        self._seen += [guidance.pk for guidance in fresh]
        return "\n\n".join(f"Guidance from {guidance.author}:\n{guidance.text}" for guidance in fresh)
