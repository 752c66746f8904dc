from agents.models import Lease, TranscriptEntry
from chat.messages import NewMessage, post_message
from chat.models import Turn
from missioncontrol.actor import OPERATOR


def post(conversation, text="Hello", *, by=OPERATOR, **fields):
    return post_message(conversation.pk, NewMessage(text=text, **fields), by=by)


def speaker(seen):
    """The name of the agent that a model request is for."""
    return seen.system.split()[2].rstrip(",")


def until_said(workers, text):
    workers.until(lambda: text in "".join(TranscriptEntry.objects.order_by("pk").values_list("text", flat=True)))


def crash(workers):
    """What the database sees when the worker of every live turn dies."""
    Lease.objects.all().delete()
    workers.run("chat.jobs.sweep")
    assert not Turn.objects.filter(status="running").exists()
