"""Conversations of every kind, in the states that their pages show."""

from types import SimpleNamespace

from agents.models import RecoveryCase
from chat.conversations import open_briefing, open_channel, open_task_chat
from chat.models import Message
from chat.roundtables import NewRoundtable, start_roundtable
from chat.steering import close_thread
from missioncontrol.actor import OPERATOR
from missions.artifacts import store_artifact
from missions.models import Task
from tests.chat.talking import post
from tests.factories import make_agent, make_project, make_provider
from tests.fakes.model_server import call, fail_midway, say

PLAN = """The export builds **every invoice in memory** before it writes a byte. Two changes would fix that:

1. Yield rows from `export_rows` instead of returning a list.
2. Answer with a streaming response.

```python
def export_rows(invoices):
    yield from invoices.iterator(chunk_size=500)
```
[ACTION:TASK title="Stream the invoice export"] [ACTION:TASK title="Stream the invoice export" priority="HIGH"]
[ACTION:MISSION title="Bound memory in billing" steps="Profile it | Fix the worst"]
[ACTION:REMEMBER text="Exports must work for 100,000 invoices."] [ACTION:TASK oops]"""


def hire_team(repository, model_server):
    project = make_project(repository, name="storefront")
    talker = {"provider": make_provider(model_server), "model": "claude-sonnet-5-6", "worker_enabled": False}
    rita, linus = (make_agent(project, name=name, **talker) for name in ("Rita", "Linus"))
    grace = make_agent(project, name="Grace Hopper", permissions={"propose_mission": "requestable"}, **talker)
    return SimpleNamespace(project=project, rita=rita, linus=linus, grace=grace)


def set_chat_scene(workers, repository, model_server):
    scene = hire_team(repository, model_server)

    def exchange(conversation, text, *steps, **fields):
        model_server.script(*steps)
        message = post(conversation, text, **fields)
        workers.drain()
        return message

    scene.briefing = open_briefing(scene.rita, scene.project, by=OPERATOR)
    looking = call("read_file", path="README.md").but(reasoning="The export is the place to start.")
    asked = exchange(scene.briefing, "Why does the invoice export run out of memory?", looking, say(PLAN), think=True)
    scene.reply, scene.task = asked.replies.get(), Task.objects.get(title="Stream the invoice export")
    scene.task_chat = open_task_chat(scene.task, scene.linus, by=OPERATOR)

    scene.channel = open_channel([scene.rita, scene.linus, scene.grace], scene.project, title="Release", by=OPERATOR)
    log = store_artifact(b"3 failed", "Nightly test log", "log", scene.project.pk, by=OPERATOR)
    settled = exchange(scene.channel, "Is the changelog ready?", say("Yes, it is."), targets=[scene.linus.pk])
    close_thread(settled.thread_id, by=OPERATOR)
    proposal = say('I would fix them first. [ACTION:MISSION title="Make the nightly run green" steps="Fix the tests"]')
    exchange(scene.channel, "Can we ship on Friday?", proposal, targets=[scene.grace.pk], artifacts=[log.pk])
    broken = fail_midway("invalid_request_error", "The request was refused.", "I will start with the")
    scene.handoff = exchange(scene.channel, "Take over the notes.", broken, intent="handoff", targets=[scene.rita.pk])
    scene.case, scene.thread = RecoveryCase.objects.get(), scene.handoff.thread

    model_server.script(say("Keep it: it is simple."), say("It locks under load."), say("We move to PostgreSQL."))
    table = NewRoundtable(topic="Should we keep SQLite?", members=[scene.rita.pk, scene.linus.pk], rounds=1)
    scene.roundtable = start_roundtable(table, by=OPERATOR)
    workers.drain()
    return scene


def add_history(conversation, count):
    allowance = Message.objects.values_list("allowance", flat=True).first()
    row = {"conversation": conversation, "author_kind": "operator", "intent": "note", "allowance_id": allowance}
    Message.objects.bulk_create(Message(text=f"Remark {number}.", **row) for number in range(count))
