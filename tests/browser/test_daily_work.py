import re

from playwright.sync_api import expect

from agents.models import Guidance, Memory
from agents.money.budgets import ExecutionLimits
from agents.runs.pause import stop_all
from missioncontrol.actor import OPERATOR
from missions.models import Task
from missions.tasks.decisions import answer_question, cancel_task
from tests.browser.looking import PHONE, WIDE, open_live, scrolls_sideways, serious_violations
from tests.factories import fresh, make_agent, make_project, make_task
from tests.scene import set_scene

# Waits for a file in its own worktree, so that the test sees it at work. The second attempt heeds the comment.
AGENT = """
if grep -q "Say hello"; then echo hello > greeting.txt; exit; fi
echo "Looking around"; until [ -e go ]; do sleep 0.05; done; rm go; echo hi > greeting.txt
"""


def test_a_task_goes_from_its_form_through_a_line_comment_to_a_landed_commit(page, workers, repository, settings):
    project = make_project(repository, review="human", check_command="sh check.sh")
    make_agent(project, name="Ada", command=AGENT)
    workers.start()
    open_live(page, "/tasks")
    page.keyboard.press("n")
    page.get_by_label("Title").fill("Add a greeting")
    page.get_by_role("button", name="Add task").click()

    expect(page.locator("#live")).to_contain_text("Looking around")
    next((settings.HOME.projects / str(project.pk)).rglob("check.sh")).with_name("go").touch()
    expect(page.locator("#state")).to_contain_text("In review")
    page.get_by_role("link", name="Changes").click()
    page.evaluate("window.neverReloaded = true")
    page.get_by_role("button", name="Comment on line 1").click()
    page.keyboard.type("Say hello.")
    page.get_by_role("button", name="Send back").click()

    expect(page.locator(".diff code")).to_have_text("hello")
    assert "On greeting.txt, line 1:\n> hi\n\nSay hello." in Task.objects.get().reviews.get().notes
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#state")).to_contain_text("Done")
    assert page.evaluate("window.neverReloaded")
    assert repository.read("greeting.txt") == "hello\n"


def test_updates_leave_typing_alone_even_when_its_item_is_decided_elsewhere(page, workers, repository):
    scene = set_scene(workers, repository)
    open_live(page, "/inbox")
    answer = page.get_by_role("textbox", name="Answer")
    answer.press_sequentially("Keep them")

    cancel_task(scene.blocked.pk, by=OPERATOR)
    stop_all(by=OPERATOR)
    expect(page.get_by_text("All agents are stopped.")).to_be_visible()
    expect(page.get_by_text(scene.blocked.title)).to_have_count(0)
    answer_question(scene.question.pk, "Delete", by=OPERATOR)
    expect(page.locator("[data-stale]")).to_have_count(1)
    page.keyboard.type(" all")
    page.keyboard.press("Control+Enter")

    expect(page.get_by_role("alert")).to_contain_text("has no open question")
    expect(answer).to_have_value("Keep them all")
    answer.fill("")
    expect(answer).to_have_count(0)


def test_a_refusal_is_shown_at_its_field_and_nothing_typed_is_lost(page, repository):
    make_task(make_project(repository), "Fix login")
    open_live(page, "/tasks/new")
    page.get_by_label("Title").fill("Fix login")
    page.get_by_role("button", name="Add task").click()
    expect(page.get_by_role("alert")).to_contain_text("This duplicates task")

    page.get_by_text("More options").click()
    page.get_by_label("Add it even if").check()
    page.get_by_label("Waits for").fill("999999")
    page.get_by_role("button", name="Add task").click()
    expect(page.locator(".field:has([name=depends_on]) .field-error")).to_have_text("There is no task 999999.")

    page.get_by_label("Waits for").fill("")
    page.get_by_role("button", name="Add task").dblclick()
    expect(page.get_by_role("status")).to_contain_text("Added task")
    assert Task.objects.count() == 2


def test_a_setting_can_be_changed_and_changed_back_and_an_edit_names_only_its_field(page, repository):
    open_live(page, "/settings/policies/execution_limits")
    for attempts in (5, 3):
        page.get_by_label("Max attempts").fill(str(attempts))
        with page.expect_navigation():
            page.get_by_role("button", name="Save").click()
        assert ExecutionLimits.current().model_dump(exclude_unset=True) == {"max_attempts": attempts}

    task = make_task(make_project(repository), description="One\n\nTwo\n", tags=["a", "b"], max_usd=10)
    open_live(page, f"/tasks/{task.pk}/edit")
    page.get_by_label("Priority").select_option("high")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#timeline")).to_contain_text("edited: priority.")


def test_an_option_answers_an_assignee_is_chosen_and_cancelling_asks_first(page, workers, repository):
    scene = set_scene(workers, repository)
    open_live(page, f"/tasks/{scene.question.pk}")

    page.get_by_role("button", name="Keep", exact=True).click()
    expect(page.locator("#state")).to_contain_text("Queued")
    page.get_by_label("Assignee").select_option(label="Ada")
    expect(page.get_by_role("status")).to_contain_text("goes to Ada")
    page.get_by_role("button", name="Cancel task").click()
    page.get_by_role("button", name="Go back").click()
    assert (fresh(scene.question).status, fresh(scene.question).assignee) == ("queued", scene.ada)
    page.get_by_role("button", name="Cancel task").click()
    page.get_by_role("dialog").get_by_role("button", name="Cancel task").click()

    expect(page.locator("#state")).to_contain_text("Cancelled")
    expect(page.get_by_label("Assignee")).to_have_value(str(scene.ada.pk))
    assert Guidance.objects.get().text.endswith("The answer: Keep")


def test_a_revert_from_the_recap_asks_why_and_its_author_learns_it(page, workers, repository):
    scene = set_scene(workers, repository)
    open_live(page, "/recap")

    page.get_by_role("button", name="Revert").click()
    page.get_by_label("Why?").fill("It locks out shared offices.")
    page.get_by_role("dialog").get_by_role("button", name="Revert").click()

    expect(page.get_by_role("status")).to_contain_text(f"reverts task {scene.landed.pk}")
    workers.drain()
    assert "It locks out shared offices." in Memory.objects.get(agent=scene.ada).body


def test_the_socket_alone_updates_a_page_also_after_it_was_cut(page, repository):
    project = make_project(repository)
    page.add_init_script("""
        window.setInterval = () => {};
        window.WebSocket = class extends WebSocket { constructor(url) { super(url); window.socket = this; } };
    """)
    open_live(page, "/tasks")

    page.evaluate("socket.close()")
    make_task(project, "Made while away")
    expect(page.get_by_text("Made while away")).to_be_visible()
    make_task(project, "Made afterwards")
    expect(page.get_by_text("Made afterwards")).to_be_visible()


def test_a_visitor_is_told_how_to_sign_in_and_gets_no_socket(visitor):
    visitor.goto("/inbox")

    expect(visitor.get_by_text("missioncontrol login")).to_be_visible()
    assert not serious_violations(visitor)
    outcome = visitor.evaluate("""() => new Promise((settle) => Object.assign(
        new WebSocket(`ws://${location.host}/ws/live`),
        {onopen: () => settle("open"), onerror: () => settle("refused")},
    ))""")
    assert outcome == "refused"


def test_the_theme_is_remembered_and_a_phone_has_a_menu(page):
    page.get_by_role("button", name="Switch between light and dark").click()
    page.set_viewport_size(PHONE)
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("link", name="Recap").click()

    expect(page).to_have_url(re.compile("/recap$"))
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_pages_are_accessible_and_fit_a_phone(page, workers, repository):
    scene = set_scene(workers, repository)
    task = f"/tasks/{scene.review.pk}"
    paths = ["/", "/inbox", "/recap", "/tasks", "/tasks?view=list", "/tasks/new", "/activity", task]
    paths += [f"{task}?tab=changes", f"/runs/{scene.run.pk}", f"/recovery-cases/{scene.case.pk}"]
    faults = []
    for number, path in enumerate(paths):
        page.set_viewport_size(WIDE)
        page.emulate_media(color_scheme="dark" if number % 2 else "light")
        open_live(page, path)
        faults += [(path, *violation) for violation in serious_violations(page)]
        page.set_viewport_size(PHONE)
        faults += [(path, "scrolls sideways")] * scrolls_sideways(page)

    assert not faults


def test_the_whole_board_fits_a_small_laptop(page, repository):
    make_task(make_project(repository))
    page.set_viewport_size({"width": 1280, "height": 800})

    page.goto("/tasks")

    assert page.locator(".board").evaluate("board => board.scrollWidth - board.clientWidth") == 0
