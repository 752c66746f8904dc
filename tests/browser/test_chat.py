import threading

import pytest
from playwright.sync_api import expect

from agents.models import Packet
from chat.conversations import open_briefing, open_channel
from chat.models import Message
from missioncontrol.actor import OPERATOR
from missions.artifacts import store_artifact
from missions.models import Task
from tests.browser.looking import PHONE, WIDE, open_live, scrolls_sideways, serious_violations
from tests.chat.scene import add_history, hire_team, set_chat_scene
from tests.chat.talking import post
from tests.factories import fresh, make_agent, make_project, make_provider, make_task, set_limits
from tests.fakes.model_server import call, hang, say


@pytest.fixture
def team(workers, repository, model_server):
    return hire_team(repository, model_server)


def write(page, text):
    page.get_by_role("textbox", name="Message").fill(text)
    page.keyboard.press("Enter")


def test_a_briefing_streams_to_every_tab_and_creates_a_task(page, team, workers, model_server):
    seen_by_both = threading.Event()
    looking = call("read_file", path="README.md").but(text="Let me <b>look</b>.", reasoning="Read first.")
    model_server.script(looking)
    reply = say('It is **short**. [ACTION:TASK title="Extend the README"]', chunks=30)
    model_server.respond(lambda seen: seen_by_both.wait(60) and reply)
    workers.start()
    open_live(page, f"/conversations/new?agent={team.rita.pk}")
    page.get_by_role("button", name="Start briefing").click()
    page.get_by_label("Think").check()
    write(page, "Is the README enough?")

    expect(page.locator("#turns")).to_contain_text("Let me <b>look</b>.")
    expect(page.get_by_role("textbox", name="Message")).to_have_value("")
    page.keyboard.type("Half a thought")
    page.reload()
    second = page.context.new_page()
    second.goto(page.url)
    for tab in (page, second):
        for text in ("Read first.", "Let me <b>look</b>.", "read_file"):
            expect(tab.locator("#turns")).to_contain_text(text)
    seen_by_both.set()

    for tab in (second, page):
        expect(tab.locator(".prose strong")).to_have_text("short")
        expect(tab.locator(".bubble")).to_have_count(2)
        expect(tab.locator("#log")).not_to_contain_text("ACTION")
    expect(page.get_by_role("textbox", name="Message")).to_have_value("Half a thought")
    page.get_by_text("Reasoned and made 1 tool call").click()
    expect(page.locator(".activity")).to_contain_text("README.md")
    expect(page.locator(".deed")).to_contain_text("Created")
    page.locator(".deed").get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Extend the README")
    assert Task.objects.get().source_messages.get().think


def test_guidance_in_a_failed_tasks_chat_is_in_the_packet_of_the_retry_that_lands(
    page, workers, repository, model_server
):
    set_limits(max_attempts=1)
    project = make_project(repository, check_command="test -e hello.txt")
    make_agent(project, name="Tony", provider=make_provider(model_server), model="claude-sonnet-5-6")

    @model_server.respond
    def play(seen):
        if "submit" not in seen.tool_names:
            return say("Understood.")
        name = "hello.txt" if "Call it hello.txt" in seen.text else "greeting.txt"
        return call("submit", summary="Done.") if seen.tool_results else call("write_file", path=name, content="Hi\n")

    task = make_task(project, "Add a greeting")
    workers.start()
    open_live(page, f"/tasks/{task.pk}")
    expect(page.locator("#state")).to_contain_text("Failed")
    page.get_by_role("button", name="Chat").click()
    write(page, "Call it hello.txt")
    expect(page.locator("#messages")).to_contain_text("Understood.")
    page.get_by_role("button", name="Retry task").click()

    expect(page.locator("#state")).to_contain_text("Done")
    first, retry = Packet.objects.filter(run__subject=task.subject, run__kind="execution").order_by("pk")
    assert ["Call it hello.txt" in str(packet.turns) for packet in (first, retry)] == [False, True]
    assert (fresh(task).merged_commit, repository.read("hello.txt")) == (repository.tip(), "Hi\n")


def test_the_composer_fills_fields_from_the_keyboard_and_a_reply_can_be_stopped(page, team, workers, model_server):
    channel = open_channel([team.rita, team.linus], team.project, by=OPERATOR)
    log = store_artifact(b"3 failed", "Test log", "log", team.project.pk, by=OPERATOR)
    model_server.script(hang("So far"))
    workers.start()
    open_live(page, f"/conversations/{channel.pk}")
    page.get_by_label("Agent to add").select_option(label="Grace Hopper")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.get_by_role("button", name="Remove Grace Hopper")).to_be_visible()
    page.get_by_label("Intent").select_option("handoff")
    page.get_by_label("Attach an artifact").select_option(label="Test log")

    write(page, "Yours now, mail me@Rita")
    expect(page.get_by_role("alert")).to_have_text("A handoff needs exactly one target.")
    page.get_by_role("textbox", name="Message").press_sequentially(" @")
    for key in ("ArrowUp", "Enter", "Enter"):
        page.keyboard.press(key)

    expect(page.locator("#turns")).to_contain_text("So far")
    sent = Message.objects.get()
    assert (sent.text.strip(), sent.intent, sent.targets) == ("Yours now, mail me@Rita", "handoff", [team.grace.pk])
    assert list(sent.artifacts.all()) == [log]
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#messages")).to_contain_text("Stopped by the operator.")

    page.get_by_role("button", name="Reply").last.click()
    page.get_by_label("Intent").select_option("note")
    model_server.script(say("Noted."))
    write(page, "Never mind")
    expect(page.locator("#messages")).to_contain_text("Noted.")
    note = Message.objects.get(text="Never mind")
    assert (note.reply_to, note.thread, note.expects_reply) == (sent.replies.get(), sent.thread, False)
    page.get_by_role("button", name="Close thread").click()
    page.locator("#confirm").get_by_role("button", name="Close thread").click()
    expect(page.locator("#threads")).to_contain_text("1 closed")

    page.get_by_role("link", name="Details").first.click()
    page.get_by_role("button", name="Accept as decision").click()
    page.get_by_label("Title of the note").fill("Grace has it")
    page.keyboard.press("Enter")
    expect(page.locator(".bubble")).to_contain_text("Decision")
    page.get_by_role("button", name="Make a task from this").click()
    page.get_by_label("Title", exact=True).press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Yours now, mail me@Rita")


def test_the_view_follows_new_messages_unless_the_reader_has_scrolled_back(page, team):
    briefing = open_briefing(team.rita, by=OPERATOR)
    post(briefing)
    add_history(briefing, 200)
    open_live(page, f"/conversations/{briefing.pk}")
    post(briefing, "The newest")
    expect(page.get_by_text("The newest")).to_be_in_viewport()

    page.locator("#scroller").evaluate("scroller => scroller.scrollTop = 0")
    expect(page.locator(".bubble")).to_have_count(60)
    expect(page.get_by_text("Remark 171.")).to_be_in_viewport()
    post(briefing, "Newer still")
    expect(page.locator(".bubble")).to_have_count(61)
    expect(page.get_by_text("Remark 171.")).to_be_in_viewport()

    page.get_by_role("button", name="Latest").click()
    expect(page.get_by_text("Newer still")).to_be_in_viewport()


def test_chat_pages_are_accessible_and_fit_a_phone(page, workers, repository, model_server):
    scene = set_chat_scene(workers, repository, model_server)
    paths = ["/chat", "/conversations/new?kind=roundtable", f"/messages/{scene.handoff.pk}"]
    paths += [f"/conversations/{conversation.pk}" for conversation in (scene.briefing, scene.channel)]
    for path in paths:
        open_live(page, path)
        for viewport, scheme in ((PHONE, "dark"), (WIDE, "light")):
            page.set_viewport_size(viewport)
            page.emulate_media(color_scheme=scheme)
            assert (path, scheme, serious_violations(page), scrolls_sideways(page)) == (path, scheme, [], False)
