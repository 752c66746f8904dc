"""The operator on Telegram: proposals are rejected by their buttons while the bot is killed along with the rest."""

import contextlib
import time
from collections import Counter

import psutil

from missioncontrol.launcher.supervisor import kill_processes
from tests.repositories import Repository


class Bot:
    """The instance must have been given `telegram.variables`."""

    def __init__(self, telegram):
        self.telegram = telegram
        self.titles = []
        self.tapped = set()

    def set_up(self, chaos):
        self.chaos = chaos
        instance = chaos.instance
        instance.patch("/api/policies/voice", enabled=False)
        instance.patch("/api/policies/notifications", max_alerts_per_minute=1000)
        repository = Repository.create(instance.folder / "ideas", {"README.md": "Ideas\n"})
        self.project = instance.post("/api/projects", name="Ideas", repo=str(repository.path))["id"]
        self.telegram.ask(f"/start {instance.post('/api/telegram/pairing')['code']}", "You are paired")

    def feed(self, share):
        title = f"Idea number {len(self.titles)}!"
        self.titles.append(title)
        self.chaos.post("/api/missions", project=self.project, title=title, force=True)
        self.telegram.write(f"/remember {title}")
        self._tap_new_cards()
        if self.chaos.random.random() < 0.5 and (pid := self.chaos.instance.pids().get("bot")):
            with contextlib.suppress(psutil.NoSuchProcess):
                # The launcher gives up on a child that keeps dying as soon as it has started.
                if time.time() - (bot := psutil.Process(pid)).create_time() > 2:
                    kill_processes([bot])

    def unfinished(self):
        self._tap_new_cards()
        proposed = self.chaos.query("SELECT title FROM missions_mission WHERE status = 'proposed'")
        unsent = "SELECT text FROM ceo_telegrammessage WHERE status IN ('pending', 'sending', 'uncertain') OR changed"
        return [*proposed, *self.chaos.query(unsent)]

    def verify(self):
        query = self.chaos.query
        self.telegram.wait_until_confirmed()
        rejections = "SELECT count(e.id) FROM missions_mission m LEFT JOIN notifications_event e"
        rejections += " ON e.mission_id = m.id AND e.kind = 'mission_rejected' WHERE m.project_id = %s GROUP BY m.id"
        assert set(query(rejections, self.project)) == {(1,)}, "A tap was lost, or acted twice."
        assert query("SELECT count(*) FROM ceo_telegrammessage WHERE text = 'I will remember that.'") == [
            (len(self.titles),)
        ], "A command was lost, or acted twice."
        cards = Counter(message.text.partition("\n")[0] for message in self._cards())
        doubted = {text.partition("\n")[0] for (text,) in query("SELECT text FROM ceo_telegrammessage WHERE doubted")}
        assert all(count <= 1 + (card in doubted) for card, count in cards.items()), f"Sent again: {cards}"
        assert not self.telegram.refusals_besides_repeats()

    def _cards(self):
        return [message for message in self.telegram.messages if "is proposed: Idea number" in message.text]

    def _tap_new_cards(self):
        for card in self._cards():
            if card.id not in self.tapped and (key := card.buttons.get("Reject")):
                self.tapped.add(card.id)
                self.telegram.press(card, key)
                self.telegram.press(card, key)
