import threading

from playwright.sync_api import expect

from agents.money.budgets import ExecutionLimits
from tests.browser.looking import PHONE, open_live, scrolls_sideways, serious_violations
from tests.fakes.model_server import call, say
from tests.pages.organisation import list_paths, organise
from tests.scene import set_scene


def act(seen):
    if "verdict" in seen.tool_names:
        return call("verdict", approved=True, notes="Fine.")
    if "submit" not in seen.tool_names:
        return say("Nothing to propose.")
    wrote = seen.turns[-1][0] == "tool"
    return call("submit", summary="Done.") if wrote else call("write_file", path="greeting.txt", content="hello\n")


def test_the_login_link_leads_through_three_steps_to_a_landed_commit(page, workers, repository, model_server):
    repository.commit({"Makefile": "test:\n\tsh check.sh\n"})
    watching = threading.Event()
    model_server.respond(lambda seen: watching.wait(60) and act(seen))
    workers.start()
    page.get_by_label("OpenAI-compatible server").check()
    page.get_by_label("Address").fill(model_server.provider("openai_compatible")["base_url"])
    page.get_by_label("API key", exact=True).fill("a-wrong-key")
    page.get_by_label("Daily budget").fill("7")
    page.get_by_role("button", name="Connect").click()
    expect(page.get_by_role("alert")).to_contain_text("key")
    assert not serious_violations(page)
    page.get_by_label("API key", exact=True).fill(model_server.api_key)
    page.get_by_role("button", name="Connect").click()

    page.get_by_label("Path or git URL").fill(str(repository.path))
    page.get_by_role("button", name="Look at it").click()
    expect(page.locator("#survey")).to_contain_text("Approved work lands on main")
    expect(page.get_by_label("Check command")).to_have_value("make test")
    page.get_by_label("Check command").fill("sh check.sh")
    page.get_by_role("button", name="Add and try it").click()
    expect(page.locator("#dry-run")).to_contain_text("its checks pass")

    open_live(page, "/start")
    assert not serious_violations(page)
    page.get_by_role("button", name="Hire them").click()
    page.get_by_label("What should change").fill("Add a greeting")
    page.get_by_role("button", name="Start the task").click()
    expect(page.locator("#state")).to_contain_text("Running")
    page.evaluate("window.neverReloaded = true")
    watching.set()

    expect(page.locator("#state")).to_contain_text("Done")
    assert page.evaluate("window.neverReloaded")
    assert repository.read("greeting.txt") == "hello\n"
    assert ExecutionLimits.current().max_daily_usd == 7


def test_the_organisations_pages_pass_axe_and_fit_a_phone(page, workers, repository):
    paths = list_paths(organise(set_scene(workers, repository)))
    page.set_viewport_size(PHONE)
    for place, path in enumerate(paths.values()):
        page.emulate_media(color_scheme="dark" if place % 2 else "light")
        open_live(page, path)
        assert (serious_violations(page), scrolls_sideways(page)) == ([], False), path
