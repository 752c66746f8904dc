from agents.models import Lease, TranscriptEntry
from chat.messages import NewMessage, post_message
from chat.models import Message, Turn
from missioncontrol.actor import OPERATOR
from missioncontrol.database import run_sql


def post(conversation, text="Hello", *, by=OPERATOR, **fields):
    return post_message(conversation.pk, NewMessage(text=text, **fields), by=by)


def repeat(message, times):
    """Unrouted copies, made in the database, as the ORM takes seconds to write thousands."""
    columns = ", ".join(field.column for field in Message._meta.concrete_fields if not field.primary_key)
    copies = f"SELECT {columns} FROM chat_message, generate_series(1, %s) WHERE id = %s"
    run_sql(f"INSERT INTO chat_message ({columns}) {copies}", times, message.pk)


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
