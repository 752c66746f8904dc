"""How soon the bot tells and answers, against a Bot API on loopback, and what it costs while idle."""

import time

import psutil

from tests.benchmarks import Figure, p50
from tests.fakes.telegram_server import FakeTelegram
from tests.repositories import Repository
from tests.system.instance import Instance

TIMES = 15
PAUSE_SECONDS = 0.4
IDLE_SECONDS = 10


def measure(folder):
    with FakeTelegram() as telegram, Instance(folder / "instance", **telegram.variables) as instance:
        instance.start()
        instance.patch("/api/policies/notifications", max_alerts_per_minute=1000)
        repository = Repository.create(folder / "repo", {"README.md": "Hello\n"})
        project = instance.post("/api/projects", name="Shop", repo=str(repository.path))["id"]
        telegram.ask(f"/start {instance.post('/api/telegram/pairing')['code']}", "You are paired")

        def propose(number):
            instance.post("/api/missions", project=project, title=f"Idea {number}!", force=True)
            return telegram.find(f"Idea {number}!")

        yield Figure("From proposing a mission to its alert at the Bot API, p50", arrival(propose), "ms", 150)
        yield Figure("Answering /status, p50", arrival(lambda _: telegram.ask("/status", "Status")), "ms", 150)

        bot = psutil.Process(instance.pids()["bot"])
        yield Figure("CPU of the idle bot", bot.cpu_percent(IDLE_SECONDS), "%")
        yield Figure("Memory of the bot", bot.memory_full_info().uss / 2**20, "MB")


def arrival(cause):
    taken = []
    for number in range(TIMES):
        time.sleep(PAUSE_SECONDS)
        started = time.perf_counter()
        taken.append((cause(number).at - started) * 1000)
    return p50(taken)
