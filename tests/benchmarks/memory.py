"""Recall from a large vault, and what keeping it in step costs."""

import itertools
import json
import random
import time

from tests.benchmarks import Figure
from tests.benchmarks.footprint import idle_cpu
from tests.system.instance import Instance

NOTES = 10_000
# Words are as unevenly common as in prose, so a topic has some that are in most notes and some that are in a few.
WORDS = [
    "".join(parts) for parts in itertools.product(["ba", "ko", "mu", "ri", "to", "zu", "fa", "no", "pi"], repeat=4)
]
FREQUENCIES = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))

TIME_RECALL = """
import json, random
from agents.memory.recall import recall
from agents.models import Agent
from tests.benchmarks import milliseconds, p50, p95
from tests.benchmarks.memory import prose

agent, chance = Agent.objects.latest("pk"), random.Random(2)
topics = [prose(chance, 60) for _ in range(200)]
assert "haystack" in "".join(recall(agent, None, f"Find the needle {topics[0]}"))
taken = milliseconds(lambda: recall(agent, None, topics.pop()), len(topics))
print(json.dumps([p50(taken), p95(taken)]))
"""


def prose(chance, length):
    return " ".join(chance.choices(WORDS, cum_weights=FREQUENCIES, k=length))


def seconds_until_indexed(instance, count):
    started = time.monotonic()
    while instance.get("/api/vault")["notes"] < count:
        assert time.monotonic() < started + 600
        time.sleep(0.25)
    return time.monotonic() - started


def measure(folder):
    with Instance(folder / "instance") as instance:
        instance.start()
        instance.post("/api/agents", name="Joe")
        vault, chance = instance.home.vault, random.Random(1)
        (vault / "First.md").write_text("The needle is in the third haystack.")
        yield Figure("A note added by hand to a small vault is known after", seconds_until_indexed(instance, 1), "s")

        (staged := folder / "notes").mkdir()
        for number in range(NOTES - 1):
            owner = chance.choice(["Joe", "Tony", "Rita", "Wren", "Chad", ""])
            (staged / f"Note {number}.md").write_text(f"---\ntype: lesson\nagent: {owner}\n---\n{prose(chance, 50)}\n")
        time.sleep(2)
        staged.rename(vault / "Lessons")
        yield Figure(f"Indexing {NOTES:,} notes from their files", seconds_until_indexed(instance, NOTES), "s")

        median, slow = json.loads(instance.python(TIME_RECALL))
        yield Figure(f"Recall from {NOTES:,} notes, p50", median, "ms", 20)
        yield Figure(f"Recall from {NOTES:,} notes, p95", slow, "ms")

        yield Figure(f"Idle CPU of the instance with {NOTES:,} notes", idle_cpu(instance, 60), "%", 1.5)
        (vault / "Last.md").write_text("One more.")
        yield Figure(
            "A note added by hand to that vault is known after", seconds_until_indexed(instance, NOTES + 1), "s"
        )
