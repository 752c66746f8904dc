from agents.models import Memory, Run
from agents.runs.capacity import Pause
from ceo.models import Briefing
from notifications import outbox
from notifications.events import record_event
from notifications.kinds import Kind
from tests.ceo.telegram.conftest import quiet
from tests.ceo.telegram.scenes import connect_ceo, propose
from tests.factories import fresh, make_agent, make_project, make_task

MENU = """squad missions project status approve reject morning evening weekly remember memories mute unmute
conversations activity digest help stop resume why costs recap inbox revert"""


def test_every_look_up_answers_without_a_model(telegram, project, model_server, workers):
    connect_ceo(model_server)
    make_agent(project, name="Tony", command="echo hi > hi.txt")
    task = make_task(project, "Say <b>hi</b> *now*")
    workers.until(lambda: fresh(task).status == "done")
    mission = propose(project, "Fix login")
    telegram.find("is proposed")
    commit = fresh(task).merged_commit[:10]
    expected = {
        "/squad": "Miles Carter (CEO): takes no tasks\n• Tony: idle",
        "/STATUS": "Needs you: proposals 1",
        "/project sho": "Agents: Tony\nTasks: done 1",
        f"/project {project.pk}": "Fix login",
        f"/why {task.pk}": f"landed as {commit}",
        f"/why {commit}": "Say <b>hi</b> *now*",
        "/why LOGIN": f"Mission {mission.pk}: Fix login",
        "/why 99999999": "There is no task with that id.",
        "/costs": "Today: $0.00 of $10.00",
        "/recap 12h": f"Done: task {task.pk}, Say <b>hi</b> *now* ({commit}, unchecked)",
        "/recap soon": "Give a length of time",
        "/activity": "was proposed by the operator",
        "/conversations": "no conversations",
        "/morning": f"Pending proposals: 1\n• Mission {mission.pk}: Fix login",
        "/evening": "Today: 1 done, 0 failed",
        "/weekly": "This week: 1 done",
        f"/revert {task.pk}": "Say which",
        f"/revert mission {mission.pk}": "has nothing on the branch",
        f"/revert task {task.pk} Too loud": "Revert “Say <b>hi</b>",
        "/help": "/approve Approve a mission",
        "/stauts": "Did you mean /status?",
        "/missions": "Proposed in Shop",
    }

    for typed, words in expected.items():
        assert words in telegram.ask(typed).text, typed

    telegram.wait(lambda: list(telegram.messages[-1].buttons) == ["Approve", "Reject"])
    assert set(telegram.commands) == set(MENU.split())
    assert (model_server.requests, Briefing.objects.count(), Run.objects.count()) == ([], 3, 1)


def test_a_mission_is_named_by_id_or_title_and_an_unclear_name_offers_buttons(telegram, project, repository):
    login, logout, search = (propose(project, title) for title in ("Fix login", "Fix logout", "Add search"))
    make_project(repository, name="Shop floor")
    quiet(telegram)

    assert list(telegram.ask("/approve", "Which").buttons) == [
        f"Approve {mission.pk}: {mission.title}" for mission in (search, logout, login)
    ]
    choice = telegram.ask("/approve fix LOG", "Which")
    assert fresh(login).status == "proposed"
    telegram.tap(choice, f"Approve {login.pk}: Fix login")
    telegram.ask(f"/reject #{logout.pk} Not this week", "Rejected")
    telegram.ask("/approve search", "Approved")
    telegram.ask(f"/approve {logout.pk}", "already rejected")
    telegram.tap(telegram.ask("/project sh", "Which"), "Shop floor")
    telegram.find("Shop floor\nBranch")

    assert "proposed" not in (fresh(login).status, fresh(search).status)
    assert (fresh(logout).status, fresh(logout).note) == ("rejected", "Not this week")
    telegram.wait(lambda: not choice.buttons)


def test_stop_resume_and_memories(telegram):
    telegram.ask("/stop", "Stopped")
    assert Pause.current().stopped and "are stopped" in telegram.ask("/status").text
    telegram.ask("/resume", "Resumed")
    assert not Pause.current().stopped

    telegram.ask("/remember", "Say what")
    telegram.ask("/remember No releases on Friday", "will remember")
    assert Memory.objects.get().agent.role == "CEO"
    assert "No releases on Friday" in telegram.ask("/memories friday").text
    assert "No memory" in telegram.ask("/memories monday").text


def test_muting_holds_notifications_and_loses_none(telegram, project):
    telegram.ask("/mute 2h", "Muted until")
    assert outbox.find_muted().muted_until is not None
    telegram.ask("/mute", "until you send /unmute")
    propose(project, "Fix login")
    record_event(Kind.MISSION_COMPLETED, "The search is complete.")
    assert len(quiet(telegram)) == 2

    telegram.write("/unmute")

    assert list(telegram.find("Fix login").buttons) == ["Approve", "Reject"]
    telegram.write("/digest now")
    telegram.find("The search is complete.")
    telegram.ask("/digest now", "Nothing new")


def test_an_update_that_cannot_be_handled_never_blocks_the_next(telegram, monkeypatch, caplog):
    monkeypatch.setattr("ceo.reports.word_squad", lambda: 1 / 0)
    telegram.push(poll_answer={"poll_id": "1", "option_ids": [], "option_persistent_ids": []})
    telegram.push(message={"message_id": "unreadable", "chat": 5})
    telegram.write(None)
    telegram.write("A NUL: \0")
    telegram.write("/squad")
    telegram.write("/project " + "9" * 40)

    said = quiet(telegram)

    assert [text[:18] for text in said] == [
        "I can read only te",
        "text: Null charact",
        "That went wrong in",
        "No project has suc",
    ]
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()
