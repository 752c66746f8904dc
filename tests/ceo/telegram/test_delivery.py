"""What is sent, when and how often."""

import time
from concurrent.futures import ThreadPoolExecutor

from django.db import connection, transaction

from agents.models import Memory
from ceo.models import TelegramMessage
from ceo.telegram.link import read_link, read_state
from ceo.telegram.messages import say
from notifications.events import record_event
from notifications.kinds import Kind
from tests.ceo.telegram.conftest import quiet, wish
from tests.ceo.telegram.scenes import propose
from tests.fakes.telegram_server import TOKEN, HangUp, Refusal
from tests.system.instance import wait_for


def test_identical_events_that_race_are_one_message(telegram):
    def report(_):
        record_event(Kind.BACKUP_FAILED, "The backup failed.", once="backup:1")
        connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(report, range(6)))

    assert quiet(telegram) == ["The backup failed."]


def test_an_event_that_cannot_be_worded_is_told_plainly_and_holds_up_no_other(telegram, caplog):
    with transaction.atomic():
        record_event(Kind.RECOVERY_OPENED, "It names no case.")
        record_event(Kind.BACKUP_FAILED, "The backup failed.")

    telegram.find("The backup failed.")

    assert quiet(telegram) == ["It names no case.\n/inbox shows what needs you.", "The backup failed."]
    assert "could not be worded" in caplog.text
    caplog.clear()


def test_a_storm_is_folded_into_one_message_that_leads_to_the_buttons(telegram, project):
    wish(max_alerts_per_minute=2)
    for number in range(14):
        propose(project, f"Idea {number}")
        if number < 3:
            telegram.find(f"Idea {number}")

    storm = telegram.find("12 alerts, folded together")
    assert len(quiet(telegram)) == 3

    telegram.tap(storm, "Show what needs me")
    assert list(telegram.find("is proposed: Idea 13").buttons) == ["Approve", "Reject"]


def test_night_and_a_conflict_being_fixed_make_no_sound(telegram):
    record_event(Kind.BACKUP_FAILED, "By day.")
    record_event(Kind.MERGE_CONFLICT, "A conflict.")
    quiet(telegram)
    hour = time.localtime().tm_hour
    wish(day_starts=f"{(hour + 3) % 24:02}:00", day_ends=f"{(hour + 5) % 24:02}:00")
    record_event(Kind.BACKUP_FAILED, "By night.")
    quiet(telegram)

    assert {m.text: m.silent for m in telegram.messages} == {"By day.": False, "A conflict.": True, "By night.": True}


def test_a_burst_flushes_the_digest_and_the_operator_can_move_a_kind(telegram):
    wish(digest_burst=15, day_digest_minutes=999_983, tiers={"backup_failed": "Silent", "TASK_FAILED": "immediate"})
    record_event(Kind.BACKUP_FAILED, "Not told.")
    record_event(Kind.TASK_FAILED, f"Told at once, without {TOKEN}.")
    for number in range(14):
        record_event(Kind.MISSION_COMPLETED, f"Mission {number} is complete.")
    assert quiet(telegram) == ["Told at once, without [redacted]."]

    record_event(Kind.MISSION_COMPLETED, "The last is complete.")

    assert telegram.find("Digest").text.endswith("Mission 11 is complete.\nAnd 3 more: mission completed.")


def test_a_429_wait_outlasts_a_restart_and_keeps_the_order(telegram, bot):
    telegram.throttle("sendMessage", 1)
    telegram.calls.clear()
    with transaction.atomic():
        say("First"), say("Second")
    wait_for(lambda: read_link().hold_until)

    bot.stop()
    bot.start()

    assert quiet(telegram) == ["First", "Second"]
    refused, sent, *_ = (at for method, at in telegram.calls if method == "sendMessage")
    assert sent - refused >= 1


def test_a_send_whose_answer_is_lost_is_repeated_once_at_most(telegram):
    for _ in range(2):
        telegram.fail("sendMessage", HangUp(), after_acting=True)

    doubtful = say("In doubt")

    assert quiet(telegram) == ["In doubt", "In doubt"]
    assert TelegramMessage.objects.get(pk=doubtful.pk).status == "dropped"


def test_an_outage_loses_nothing_and_a_refused_message_blocks_nothing(telegram, monkeypatch):
    monkeypatch.setattr("ceo.telegram.sending.RETRY_SECONDS", 0.05)
    monkeypatch.setattr("ceo.telegram.sending.BLOCKED_SECONDS", 0.05)
    telegram.fail("sendMessage", Refusal("Bad Request: something unheard of"))
    for fault in [*[Refusal("Bad Gateway", 502)] * 3, Refusal("Forbidden: bot was blocked by the user", 403)]:
        telegram.fail("sendMessage", fault)

    say("Refused"), say("Delayed")

    assert (quiet(telegram), read_state().problem) == (["Delayed"], "")


def test_a_replayed_update_acts_once_and_ids_may_start_anew(telegram):
    update = telegram.write("/remember Once")
    telegram.wait_until_confirmed()

    telegram.push(**update)
    telegram.wait_until_confirmed()
    assert quiet(telegram) == ["I will remember that."] and Memory.objects.count() == 1

    polls = len(telegram.calls)
    telegram.wait(lambda: len(telegram.calls) >= polls + 2)
    telegram.push(**update | {"update_id": 7})
    telegram.wait(lambda: len(telegram.messages) == 2)
