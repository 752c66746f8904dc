"""Briefings and a channel whose replies stream slowly and act. No delivery may be lost or answered twice."""

import math
import re
from collections import Counter

from tests.fakes.model_server import call, say

WORDS = [f"w{number} " for number in range(20)]


def play_the_model(seen):
    """Every question is passed on in a note first, so that an action can be caught between its turn's steps."""
    if seen.tool_results:
        return say("".join(WORDS), chunks=WORDS, delay=0.15)
    return call("send_message", text=f"Heard {re.findall(r'Question [0-9]+', seen.last)[-1]}", intent="note")


class Conversations:
    """Give it a model server of its own, as it answers every request."""

    def __init__(self, model_server, count):
        self._model, self._count, self._sent = model_server, count, 0

    def set_up(self, chaos):
        self._chaos, post = chaos, chaos.instance.post
        self._model.respond(play_the_model)
        provider = post("/api/providers", **self._model.provider() | {"name": "talk"})["id"]
        talker = {"provider": provider, "model": "fake-model", "worker_enabled": False}
        agents = [post("/api/agents", name=name, **talker)["id"] for name in ("Speaker", "Listener")]
        self._conversations = [post("/api/conversations", agent=agents[0])["id"]]
        self._conversations.append(post("/api/conversations", kind="channel", members=agents)["id"])

    def feed(self, share):
        wanted = math.ceil(self._count * share)
        for number in range(self._sent, wanted):
            path = f"/api/conversations/{self._conversations[number % 2]}/messages"
            answer = self._chaos.post(path, text=f"Question {number}", key=str(number))
            assert answer.status_code == 201, answer.text
        self._sent = wanted

    def unfinished(self):
        return self._chaos.query(
            "SELECT id, status, why_waiting FROM chat_delivery WHERE status IN ('queued', 'running')"
        )

    def verify(self):
        deliveries = self._chaos.query(
            """SELECT d.id, m.text, d.status,
                ARRAY(SELECT r.text FROM chat_turn t JOIN chat_message r ON r.id = t.reply_id
                    WHERE t.delivery_id = d.id AND t.status = 'completed'),
                (SELECT count(*) FROM agents_recoverycase WHERE subject = 'delivery:' || d.id),
                (SELECT count(*) FROM chat_message n JOIN agents_session s ON s.agent_id = n.agent_id
                    WHERE s.id = d.session_id AND n.text = 'Heard ' || m.text)
            FROM chat_delivery d JOIN chat_message m ON m.id = d.message_id WHERE m.conversation_id = ANY(%s)""",
            self._conversations,
        )
        expected = {f"Question {number}": 1 + number % 2 for number in range(self._count)}
        assert Counter(delivery[1] for delivery in deliveries) == expected
        for delivery, _, status, replies, cases, notes in deliveries:
            assert (status, len(replies), cases) in (("completed", 1, 0), ("failed", 0, 1)), f"Delivery {delivery}"
            assert all(reply.endswith("".join(WORDS).strip()) for reply in replies), replies
            assert len(replies) <= notes <= 1, f"Delivery {delivery} acted {notes} times."
        assert not self._chaos.query("SELECT id FROM chat_turn WHERE status = 'running'")
        outcomes = Counter(delivery[2] for delivery in deliveries)
        assert outcomes["completed"], "No delivery was answered."
        print(f"Deliveries: {outcomes}")
