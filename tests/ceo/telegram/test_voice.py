from decimal import Decimal

import pytest

from agents.memory.notes import MemoryFields, add_memory
from agents.models import Run
from agents.policies import change_policy
from ceo.models import Rewrite
from ceo.preferences import Voice
from ceo.telegram.markup import PIECE
from ceo.voice import find_fault, request_rewrite
from missioncontrol.actor import OPERATOR
from notifications.events import record_event
from notifications.kinds import Kind
from tests.ceo.telegram.conftest import quiet, wish
from tests.ceo.telegram.scenes import propose
from tests.factories import fresh, make_provider, set_limits
from tests.fakes.model_server import fail, hang, say

RAW = "Task 12 landed as 1a2b3c4d5e for $1.50, and mission 3 is complete."


@pytest.fixture
def voiced(telegram, model_server):
    make_provider(model_server)
    change_policy(Voice, {"enabled": True}, by=OPERATOR)
    wish(digest_burst=1)
    return telegram


def test_a_proposal_goes_out_raw_and_is_then_edited_keeping_its_buttons(voiced, project, model_server):
    def reword(seen):
        voiced.find("is proposed")
        return say(f"**Mission {mission.pk}**: login wants fixing. Your call.")

    model_server.respond(reword)
    mission = propose(project, "Fix login")

    card = voiced.find("Your call.")
    assert card.earlier[0].startswith(f"Mission {mission.pk} is proposed") and list(card.buttons) == [
        "Approve",
        "Reject",
    ]
    request, run = model_server.requests[0], Run.objects.get()
    assert (request.model, request.body.get("tools"), run.kind) == ("claude-haiku-5-5", None, "voice")
    assert 0 < run.cost_usd < Decimal("0.02")


def test_a_digest_waits_for_its_voice(voiced, model_server):
    model_server.script(say("- Mission 3 is done.\n- Task 12 is in as 1a2b3c4d5e, $1.50."))

    record_event(Kind.MISSION_COMPLETED, RAW)

    assert voiced.find("• Mission 3 is done.").earlier == []


@pytest.mark.parametrize("trouble", ["error", "time-out", "cap", "wrong number"])
def test_the_raw_text_is_the_fallback(voiced, model_server, workers, trouble):
    steps = {"error": fail(400, "No."), "time-out": hang(), "wrong number": say(RAW.replace("1.50", "1.05"))}
    model_server.script(steps.get(trouble, say(RAW)))
    if trouble == "time-out":
        change_policy(Voice, {"timeout_seconds": 1}, by=OPERATOR)
    if trouble == "cap":
        set_limits(max_voice_usd="0.0001")

    record_event(Kind.MISSION_COMPLETED, RAW)

    voiced.find(RAW)
    workers.drain()
    assert quiet(voiced) == [f"Digest\n• {RAW}"] and Rewrite.objects.get().why_raw


def test_the_longest_text_fits_the_cap_however_much_the_ceo_remembers(workers, model_server):
    make_provider(model_server)
    for number in range(30):
        add_memory(MemoryFields(kind="preference", text=f"Preference {number}. " + "Long. " * 80), by=OPERATOR)
    model_server.script(say("All quiet."))

    rewrite = request_rewrite("morning", "x" * PIECE)
    workers.drain()

    assert (fresh(rewrite).text, fresh(rewrite).why_raw) == ("All quiet.", "")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Mission 3: done. **Task 12** is `1a2b3c4d5e` ($1.50).", True),
        ("Mission 3 is done, and task 12 is in as 1a2b3c4d5e.", False),
        ("Mission 12 is done, and task 3 is in as 1a2b3c4d5e for $1.50.", False),
        (RAW.replace("4d5e", "4d5f"), False),
        (f"{RAW} That makes 2.", False),
        (f"{RAW} [Look](https://example.test/x)", False),
        (RAW + " word" * 200, False),
        ("", False),
    ],
)
def test_a_rewording_must_keep_every_number_and_id_and_add_none(text, kept):
    assert (find_fault(Rewrite(intent="digest", raw=RAW), text) == "") == kept
