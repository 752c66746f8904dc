import logging
from datetime import timedelta

import pytest
from django.conf import settings
from django.db import connection
from django.utils import timezone

from agents.redaction import Redactor
from ceo.models import TelegramLink
from ceo.telegram.link import read_state, start_pairing
from chat.models import Message
from missioncontrol import health
from missioncontrol.actor import OPERATOR
from missioncontrol.errors import Refused
from missioncontrol.logs import SecretHidingFormatter
from tests.ceo.telegram.conftest import Bot, quiet
from tests.ceo.telegram.scenes import propose
from tests.factories import fresh, make_provider
from tests.fakes.telegram_server import GROUP, STRANGER, TOKEN, HangUp, Refusal
from tests.system.instance import wait_for


def test_with_nobody_paired_nobody_is_admitted_and_a_code_works_once(unpaired, bot, api, project):
    propose(project, "From before")
    expired = api.post("/api/telegram/pairing")["code"]
    TelegramLink.objects.update(code_expires_at=timezone.now() - timedelta(seconds=1))
    for text in ("/status", "Hello", "/start", "/start WRONG", f"/start {expired}"):
        unpaired.write(text)
    unpaired.wait_until_confirmed()
    assert not api.get("/api/telegram")["paired"]

    pairing = api.post("/api/telegram/pairing")
    unpaired.ask(f"/start {pairing['code'].lower()}", "You are paired")
    unpaired.write(f"/start {pairing['code']}", user=STRANGER)

    assert len(quiet(unpaired)) == 1  # Nothing from before the pairing, either.
    assert pairing["url"].endswith(f"/mc_bot?start={pairing['code']}")
    assert api.get("/api/telegram")["paired_with"] == "User 1001"
    assert not Message.objects.exists()


def test_a_stranger_changes_nothing_in_private_or_in_the_operators_group(unpaired, bot, project, model_server):
    unpaired.ask(f"/start@mc_bot {start_pairing(by=OPERATOR).code}", "You are paired", chat=GROUP)
    mission = propose(project, "Fix login")
    card = unpaired.find("Fix login")
    make_provider(model_server)

    for chat in (STRANGER, GROUP):
        for text in (f"/approve {mission.pk}", "/stop", "Hello"):
            unpaired.write(text, user=STRANGER, chat=chat)
    unpaired.press(card, card.buttons["Approve"], user=STRANGER)
    unpaired.write("/stop@another_bot", chat=GROUP)
    status = unpaired.ask("/status@mc_bot", chat=GROUP)

    assert status.text.startswith("Status") and unpaired.messages[1:] == [card, status]
    assert (fresh(mission).status, model_server.requests, unpaired.answers) == ("proposed", [], {})


def test_an_unpaired_user_is_neither_heard_nor_told(telegram, api, project):
    assert api.send("delete", "/api/telegram/pairing").status_code == 204
    mission = propose(project, "Fix login")

    telegram.write(f"/approve {mission.pk}")
    telegram.wait_until_confirmed()

    assert (fresh(mission).status, telegram.messages) == ("proposed", [])


def test_a_stored_token_is_encrypted_never_returned_and_redacted(unpaired, api, monkeypatch):
    assert api.send("patch", "/api/telegram", token=TOKEN).status_code == 409
    monkeypatch.delenv("TELEGRAM_BOT_TOKEN")
    assert api.send("post", "/api/telegram/pairing").json()["gate"] == "telegram"
    assert "token" in api.send("patch", "/api/telegram", token="not/a token").json()["fields"]

    answer = api.patch("/api/telegram", token=f" {TOKEN}\n")

    with connection.cursor() as cursor:
        cursor.execute("SELECT token FROM ceo_telegramlink")
        assert TOKEN not in f"{cursor.fetchall()} {answer} {api.get('/api/events')}"
    assert (answer["token_from"], settings.HOME.has_bot_token()) == ("settings", True)
    assert Redactor.of_instance()(f"It is {TOKEN}.") == "It is [redacted]."
    assert (api.patch("/api/telegram", token="")["token_from"], settings.HOME.has_bot_token()) == ("", False)


@pytest.mark.parametrize("fault", [HangUp(), Refusal("Unauthorized", 401)])
def test_failed_polling_at_debug_level_leaves_the_token_in_no_log(unpaired, caplog, fault):
    caplog.set_level(logging.DEBUG)
    unpaired.fail("getUpdates", fault)
    bot = Bot().start()
    try:
        problem = wait_for(lambda: read_state().problem)
    finally:
        bot.stop()

    logged = "\n".join(map(SecretHidingFormatter().format, caplog.records))
    assert problem in logged and TOKEN.partition(":")[2] not in logged


def test_a_conflict_shows_in_health_and_passes(telegram):
    def part():
        return next(part for part in health.parts() if part.name == "telegram")

    telegram.rival = True
    wait_for(lambda: not part().ok)
    assert "Another program is polling" in part().detail

    telegram.rival = False
    wait_for(lambda: part().ok)
    assert telegram.ask("/status").text.startswith("Status")


def test_of_two_bots_one_polls_and_the_other_takes_over(telegram, bot):
    second = Bot().start()
    try:
        assert quiet(telegram) == []
        polls = len(telegram.calls)
        telegram.wait(lambda: len(telegram.calls) >= polls + 3)
        assert telegram.conflicts == 0
        bot.stop()
        assert telegram.ask("/status").text.startswith("Status")
    finally:
        second.stop()


def test_a_good_code_is_answered_even_if_the_ceo_cannot_be_hired(unpaired, bot, monkeypatch):
    def refuse():
        raise Refused("The CEO cannot be hired.")

    monkeypatch.setattr("ceo.telegram.commands.ensure_ceo", refuse)

    unpaired.ask(f"/start {start_pairing(by=OPERATOR).code}", "The CEO cannot be hired.")

    unpaired.ask("/costs", "Costs\n")
