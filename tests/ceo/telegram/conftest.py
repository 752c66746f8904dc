import threading

import pytest
from django.conf import settings

from agents.policies import change_policy
from ceo.preferences import Notifications, Voice
from ceo.telegram import bot as bot_module
from ceo.telegram.link import start_pairing
from missioncontrol.actor import OPERATOR
from tests.factories import make_project
from tests.fakes.telegram_server import FakeTelegram


class Bot:
    """The bot process's main function, in a thread."""

    def start(self):
        self._stop = threading.Event()
        self._thread = threading.Thread(target=bot_module.run_bot, args=(self._stop,), daemon=True)
        self._thread.start()
        return self

    def stop(self):
        self._stop.set()
        self._thread.join(30)
        assert not self._thread.is_alive()


@pytest.fixture
def unpaired(db, monkeypatch):
    """Telegram, with the bot's token and address in the environment."""
    monkeypatch.setenv("PTB_TIMEDELTA", "1")
    monkeypatch.setattr(bot_module, "SWEEP_SECONDS", 1.1)
    monkeypatch.setattr(bot_module, "LEAST_BETWEEN_SWEEPS", 0.05)
    monkeypatch.setattr(bot_module, "TAKE_OVER_SECONDS", 0.05)
    monkeypatch.setattr(bot_module, "NOTICE_STOP_SECONDS", 0.01)
    with FakeTelegram(longest_poll=0.15) as fake:
        for name, value in fake.variables.items():
            monkeypatch.setenv(name, value)
        yield fake
    settings.HOME.record_bot_token(stored=False)
    assert not fake.refusals


@pytest.fixture
def bot(unpaired, workers, caplog):
    workers.start()
    running = Bot().start()
    yield running
    running.stop()
    assert not [record.getMessage() for record in caplog.get_records("call") if record.levelname == "ERROR"]


@pytest.fixture
def telegram(unpaired, bot):
    """Paired, without a voice, a night or folding unless a test asks for them."""
    change_policy(Voice, {"enabled": False}, by=OPERATOR)
    wish(day_starts="00:00", day_ends="00:00", max_alerts_per_minute=100)
    unpaired.ask(f"/start {start_pairing(by=OPERATOR).code}", "You are paired")
    unpaired.messages.clear()
    return unpaired


@pytest.fixture
def project(db, repository):
    return make_project(repository, name="Shop")


def wish(**changes):
    change_policy(Notifications, changes, by=OPERATOR)


def quiet(telegram):
    """Wait until the bot has dealt with all that has happened so far, and return what else it has said."""
    from notifications.outbox import has_urgent_events
    from tests.system.instance import wait_for

    wait_for(lambda: not has_urgent_events())
    marker = telegram.ask("/costs", "Costs\n")
    telegram.messages.remove(marker)
    return [message.text for message in telegram.messages]
