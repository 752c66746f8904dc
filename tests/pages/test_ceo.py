from ceo.models import Briefing, Rewrite
from ceo.preferences import Notifications
from ceo.telegram.link import read_state
from tests.fakes.telegram_server import TOKEN


def test_briefings_show_without_telegram_in_a_flat_number_of_queries(dashboard, workers, django_assert_max_num_queries):
    assert "No briefings yet" in dashboard.get("/briefings").text
    for kind in ["morning", "evening", "weekly"] * 3:
        assert dashboard.post("/briefings/write", {"kind": kind}).status_code == 200
    voiced = Rewrite.objects.create(intent="morning", raw="", text="All **quiet** <script>")
    Briefing.objects.filter(pk=Briefing.objects.last().pk).update(rewrite=voiced)

    with django_assert_max_num_queries(6):
        shown = dashboard.get("/briefings").text

    assert "Overnight:</strong> 0 done" in shown and "<strong>quiet</strong> &lt;script&gt;" in shown


def test_the_bot_is_set_up_in_settings_and_its_token_is_never_shown(dashboard, workers):
    assert dashboard.post("/settings/telegram/token", {"token": " "}).status_code == 400
    dashboard.post("/settings/telegram/token", {"token": TOKEN})
    dashboard.post("/settings/telegram/tier", {"kind": "task_completed", "tier": "silent"})
    shown = dashboard.get("/settings/telegram").text

    assert "Make a pairing code" in shown and TOKEN not in shown
    assert "/start " in dashboard.post("/settings/telegram/pair").text
    assert Notifications.current().tiers == {"task_completed": "silent"}
    dashboard.post("/settings/telegram/off")
    assert read_state().token_from == ""
