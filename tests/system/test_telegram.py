import threading

import psutil

from missioncontrol.launcher.supervisor import kill_processes
from tests.fakes.telegram_server import TOKEN, FakeTelegram
from tests.system.instance import Instance


def test_a_token_in_settings_starts_a_bot_that_survives_kills_and_lands_a_commit(tmp_path, repository):
    with (
        FakeTelegram() as telegram,
        Instance(tmp_path / "instance", TELEGRAM_API_URL=telegram.url, MISSIONCONTROL_LOG_LEVEL="debug") as instance,
    ):
        instance.start()
        assert [agent["name"] for agent in instance.get("/api/agents")["results"]] == ["Miles Carter"]
        assert "bot" not in instance.pids()

        instance.cli("telegram", "token", input=TOKEN)
        code = instance.cli("telegram", "pair").stdout.partition("/start ")[2].split()[0]
        telegram.ask(f"/start {code}", "You are paired")
        assert "Paired with  User 1001" in instance.cli("telegram", "status").stdout.replace(":", "")

        killed = threading.Event()

        def kill_the_bot():
            kill_processes([psutil.Process(instance.pids()["bot"])])
            killed.set()

        telegram.fail("sendMessage", kill_the_bot)
        project = instance.post("/api/projects", name="Shop", repo=str(repository.path), review="none")["id"]
        instance.post("/api/agents", name="Tony", projects=[project], runtime="command", command="echo hi >> hi.txt")
        mission = instance.post("/api/missions", project=project, title="Greet", steps=["Say hi"])["id"]
        card = telegram.find("is proposed: Greet")
        assert killed.is_set()

        # It dies having acted on the tap and not confirmed it, so Telegram delivers the tap again.
        telegram.fail("answerCallbackQuery", kill_the_bot)
        telegram.press(card, card.buttons["Approve"])
        instance.wait_for(lambda: instance.get(f"/api/missions/{mission}")["status"] == "completed")
        telegram.wait_until_confirmed()
        telegram.wait(lambda: "→ Approved mission" in card.text)
        assert repository.read("hi.txt") == "hi\n"
        assert sum("is proposed" in message.text for message in telegram.messages) == 1

        instance.cli("telegram", "off")
        instance.wait_for(lambda: "bot" not in instance.pids())
        logs = "".join(log.read_text() for log in instance.home.logs.iterdir())
        assert TOKEN.partition(":")[2] not in logs
        assert not telegram.refusals_besides_repeats()
